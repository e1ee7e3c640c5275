"""Decide which emails a run must send, and deliver them so that nothing is said twice."""

from dataclasses import dataclass, field
from datetime import date
from functools import partial

from evalframe.jobs import notice
from evalframe.jobs.history import History
from evalframe.jobs.ledger import Ledger, Message, fingerprint
from evalframe.jobs.mail import EmailContent, failures, mailboxes, new_message_id
from evalframe.jobs.smtp import RecipientStatus, RecipientStatuses, Server
from evalframe.language import say

_ALERT_TOPIC = "trouble"
_WORST_FIRST = ("unknown", "refused", "pending", "sent")


@dataclass
class Delivery:
    """A delivery is the result of one run's attempt to send everything in the outbox."""

    statuses: RecipientStatuses = field(default_factory=dict)
    """Each recipient's status for the email about the run's own period."""
    problems: list[str] = field(default_factory=list)
    was_tried: bool = False

    @property
    def state(self) -> str:
        """The worst state among those recipients, or "none" if nothing was tried."""
        states = (status.state for status in self.statuses.values() if self.was_tried)
        return min(states, key=_WORST_FIRST.index, default="none")


class Outbox:
    """The outbox queues a job's emails in its ledger, and keeps each until it is delivered or refused."""

    def __init__(self, history: History, ledger: Ledger) -> None:
        assert history.job.email
        self._history, self._ledger, self._email = history, ledger, history.job.email

    def _name(self, start: date) -> str:
        """Return the ledger's name for a period's emails. Under another lag they say other things."""
        job = self._history.job
        return job.calendar.name(start) + (f" +{job.lag}" if job.lag else "")

    def _reports(self, start: date) -> list[Message]:
        return [each for each in self._ledger.messages(self._name(start)) if each.topic != _ALERT_TOPIC]

    def _topic(self, start: date) -> str:
        outcome = self._history.outcomes[start]
        if not self._history.job.period:
            # New data is a new report, whatever its status.
            return f"{outcome.status} {fingerprint(outcome.contents)}"
        last = [each.topic for each in self._reports(start)[-1:]]
        # For an earlier period, a warning that comes or goes is not worth an email.
        is_alike = start != self._history.target and {*last, outcome.subject_status} <= {"passed", "warned"}
        return last[0] if last and is_alike else outcome.subject_status

    def corrects(self, start: date) -> str | None:
        """Return the status that was last emailed for a period, if its status is now different."""
        earlier = self._reports(start)
        if earlier and earlier[-1].topic == self._topic(start):
            earlier.pop()
        told = [
            each
            for each in earlier
            if any(f.state in ("sent", "unknown") for f in self._ledger.statuses(each).values())
        ]
        return (
            told[-1].topic
            if told and told[-1].topic != self._topic(start) and self._history.job.period
            else None
        )

    def remarks(self, start: date) -> list[str]:
        """Return a line about addresses that refused the last email, if the job has no `alerts_to`."""
        messages = [] if self._email.alerts_to else self._reports(self._history.job.calendar.before(start))
        refused = {
            to
            for each in messages
            for to, status in self._ledger.statuses(each).items()
            if status.state == "refused"
        }
        return (
            [say("job.refused_before", to=sorted(refused))]
            if refused & set(mailboxes(self._email.to))
            else []
        )

    def owed(self, start: date, resend: bool) -> Message | None:
        """Return the email that is due for a period, whether new or already recorded, or None."""
        history = self._history
        outcome, earlier, corrects = history.outcomes[start], self._reports(start), self.corrects(start)
        if earlier and earlier[-1].topic == self._topic(start):
            is_open = any(message == earlier[-1] for message, _ in self._ledger.outbox())
            return earlier[-1] if start == history.target or is_open else None
        before = history.last_told(start) if start == history.target else history.recorded.get(start)
        changed = before is None or not before.announced or before.status != outcome.status
        changed = changed or (before is not None and bool(outcome.failures - before.failures))
        wanted = {"always": True, "change": changed, "failure": outcome.status != "passed"}[self._email.when]
        has_run = any(each.announced for each in history.recorded.values())
        wanted |= start == history.target and bool(
            history.new_warnings(start) or (outcome.missed and has_run)
        )
        if not (resend or corrects or (wanted and (start == history.target or changed))):
            return None
        audience = "alerts" if outcome.lacks_data else "to"
        missed = [
            each for at, each in history.outcomes.items() if history.job.calendar.name(at) in outcome.missed
        ]
        has_failure = any(each.status == "failed" for each in (outcome, *missed))
        is_mixed = has_failure and bool(outcome.problems)
        if is_mixed or (corrects and corrects.endswith("_data") != outcome.lacks_data):
            audience = "both"
        return Message(new_message_id(self._email.sender), self._name(start), self._topic(start), audience)

    def post(self, start: date, message: Message | None, email: EmailContent | None) -> None:
        """Queue a period's email, in place of any about that period that is still unsent."""
        for earlier in self._reports(start):
            self._ledger.close_message(earlier)
        if message and email:
            self._ledger.post(message, email)

    def addresses(self, message: Message) -> list[str]:
        """Return the addresses of an email's audience: `to`, `alerts_to` or both."""
        to, alerts = self._email.to, self._email.alerts_to or self._email.to
        return list(dict.fromkeys({"to": to, "alerts": alerts, "both": to + alerts}[message.audience]))

    def deliver(self, server: Server, own: Message | None, resend: bool) -> Delivery:
        """Send each queued email to those who lack it. `own` is the one about the run's own period."""
        delivery, ledger, is_down = Delivery(), self._ledger, False
        queue = ledger.outbox()
        while queue:
            message, email = queue.pop(0)
            before = {} if resend and message == own else ledger.statuses(message)
            owed = [
                to
                for to in mailboxes(self.addresses(message))
                if before.get(to, RecipientStatus("pending")).state != "sent"
            ]
            tried = dict.fromkeys(
                owed, RecipientStatus("pending", "the server did not take an earlier email")
            )
            if owed and not is_down:
                content = email.to_bytes(self._email.sender, self.addresses(message), message.id)
                (sender,) = mailboxes([self._email.sender])
                tried = server.send(sender, owed, content, partial(ledger.set_statuses, message))
                is_down = all(
                    status.state == "pending" and not status.detail[:3].isdigit() for status in tried.values()
                )
            delivery.problems += failures(tried)
            if message == own:
                delivery.statuses, delivery.was_tried = before | tried, bool(tried)
            # An email that may have arrived gets one more try, under the same Message-ID.
            doubtful = [
                to for to, status in tried.items() if status.state == "unknown" and before.get(to) != status
            ]
            if not doubtful and all(status.state != "pending" for status in tried.values()):
                ledger.close_message(message)
            queue += self._alert(
                message, {to: status for to, status in tried.items() if status.state == "refused"}
            )
            ledger.commit()
        return delivery

    def _alert(self, about: Message, refused: RecipientStatuses) -> list[tuple[Message, EmailContent]]:
        already = any(each.topic == _ALERT_TOPIC for each in self._ledger.messages(about.period))
        if not refused or already or not set(mailboxes(self._email.alerts_to)) - refused.keys():
            return []
        message = Message(new_message_id(self._email.sender), about.period, _ALERT_TOPIC, "alerts")
        email = notice.delivery_alert(self._history, about.period.split()[0], failures(refused)).email("")
        self._ledger.post(message, email)
        return [(message, email)]
