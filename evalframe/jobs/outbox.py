"""Decide which messages a run owes, and deliver them so that nothing is lost or said twice."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from functools import partial

from evalframe.jobs import notice
from evalframe.jobs.channels import Channel
from evalframe.jobs.delivery import Audience, Content, Message, RecipientStatus, RecipientStatuses, failures
from evalframe.jobs.history import History
from evalframe.jobs.ledger import Ledger, fingerprint
from evalframe.language import say

_ALERT_TOPIC = "trouble"
_WORST_FIRST = ("unknown", "refused", "pending", "sent")
_WAITING = RecipientStatus("pending", "the server did not take an earlier message, or asked for a pause")


@dataclass
class Delivery:
    """A delivery is the result of one run's attempt to send everything in its outboxes."""

    statuses: RecipientStatuses = field(default_factory=dict)
    """Each recipient's status for the message about the run's own period."""
    problems: list[str] = field(default_factory=list)
    was_tried: bool = False

    @property
    def state(self) -> str:
        """The worst state among those recipients, or "none" if nothing was tried."""
        states = (status.state for status in self.statuses.values() if self.was_tried)
        return min(states, key=_WORST_FIRST.index, default="none")


class Outbox:
    """An outbox queues one channel's messages in the ledger, and keeps each until someone has received it."""

    def __init__(self, history: History, ledger: Ledger, channel: Channel) -> None:
        self._history, self._ledger, self.channel = history, ledger, channel
        self._recorded: dict[str, list[Message]] = defaultdict(list)
        for message in ledger.messages(channel.name):
            self._recorded[message.period].append(message)
        self._is_new = not self._recorded
        self._posts: dict[date, tuple[Message, Content] | None] = {}

    def _name(self, start: date) -> str:
        """Return the ledger's name for a period's messages. Under another lag they say other things."""
        job = self._history.job
        return job.calendar.name(start) + (f" +{job.lag}" if job.lag else "")

    def _reports(self, start: date) -> list[Message]:
        return [each for each in self._recorded[self._name(start)] if each.topic != _ALERT_TOPIC]

    def _topic(self, start: date) -> str:
        outcome = self._history.outcomes[start]
        if not self._history.job.period:
            # New data is a new report, whatever its status.
            return f"{outcome.status} {fingerprint(outcome.contents)}"
        last = [each.topic for each in self._reports(start)[-1:]]
        # For an earlier period, a warning is worth a message only if it takes back an [OK] for its data.
        is_alike = start != self._history.target and {*last, outcome.subject_status} <= {"passed", "warned"}
        is_alike &= outcome.is_whole
        return last[0] if last and is_alike else outcome.subject_status

    def corrects(self, start: date) -> str | None:
        """Return the status that was last told for a period, if its status is now different."""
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
        earlier = [own for period, own in self._recorded.items() if own and period != self._name(start)]
        messages = earlier[-1][-1:] if earlier and not self._has_alerts else []
        refused = {
            to
            for each in messages
            for to, status in self._ledger.statuses(each).items()
            if status.state == "refused"
        }
        # A message that nobody took is still in the outbox.
        is_of_some = refused and refused < set(self.channel.recipients("to"))
        return [say("job.refused_before", to=sorted(refused))] if is_of_some else []

    def _owed(self, start: date, resend: bool) -> Message | None:
        """Return the message that is due for a period, whether new or already recorded, or None."""
        history = self._history
        outcome, earlier, corrects = history.outcomes[start], self._reports(start), self.corrects(start)
        if earlier and earlier[-1].topic == self._topic(start):
            is_open = any(message == earlier[-1] for message, _ in self._ledger.outbox(self.channel.name))
            return earlier[-1] if start == history.target or is_open else None
        before = history.last_told(start) if start == history.target else history.recorded.get(start)
        changed = before is None or not before.announced or before.status != outcome.status
        changed |= before is not None and bool(outcome.failures - before.failures)
        # A channel that is added during a failure has not heard of it.
        changed |= self._is_new and start == history.target and outcome.subject_status != "passed"
        wanted = {"always": True, "change": changed, "failure": outcome.status != "passed"}[self.channel.when]
        has_run = any(each.announced for each in history.recorded.values())
        wanted |= start == history.target and bool(
            history.new_warnings(start) or (outcome.missed and has_run)
        )
        if not (resend or corrects or (wanted and (start == history.target or changed))):
            return None
        audience: Audience = "alerts" if outcome.lacks_data else "to"
        missed = [
            each for at, each in history.outcomes.items() if history.job.calendar.name(at) in outcome.missed
        ]
        has_failure = any(each.status == "failed" for each in (outcome, *missed))
        is_mixed = has_failure and bool(outcome.problems)
        if is_mixed or (corrects and corrects.endswith("_data") != outcome.lacks_data):
            audience = "both"
        return Message(
            self.channel.new_id(), self._name(start), self._topic(start), audience, self.channel.name
        )

    def prepare(self, start: date, said: notice.Notice, resend: bool) -> bytes | None:
        """Write the message that is due for a period, if any is, and return it as it would be sent."""
        message = self._owed(start, resend)
        self._posts[start] = post = (message, self.channel.content(said, message)) if message else None
        return self.channel.to_bytes(*post) if post else None

    def post(self) -> None:
        """Queue the prepared messages, in place of any about their periods that are still unsent."""
        for start, post in self._posts.items():
            for earlier in self._reports(start):
                self._ledger.close_message(earlier)
            if post:
                self._ledger.post(*post)

    def deliver(self, delivery: Delivery, resend: bool) -> None:
        """Send each queued message to those who lack it, and add what happened to the `delivery`."""
        ledger, own = self._ledger, (self._posts[self._history.target] or [None])[0]
        queue, refused, is_down = ledger.outbox(self.channel.name), list[tuple[Message, Content]](), False
        while queue:
            message, content = queue.pop(0)
            before = {} if resend and message == own else ledger.statuses(message)
            owed = [
                to
                for to in self.channel.recipients(message.audience)
                if before.get(to, _WAITING).state != "sent"
            ]
            tried = dict.fromkeys(owed, _WAITING)
            is_down |= _is_paused(before)
            if owed and not is_down:
                tried = self.channel.send(message, content, owed, partial(ledger.set_statuses, message))
                is_down = _is_paused(tried) or all(
                    each.state == "pending" and not each.detail[:3].isdigit() for each in tried.values()
                )
            delivery.problems += [each for each in failures(tried) if each not in delivery.problems]
            if message == own:
                delivery.statuses |= before | tried
                delivery.was_tried |= bool(tried)
            if _is_finished(message, before, tried):
                ledger.close_message(message)
            if any(each.state == "sent" for each in tried.values()):
                queue[:0], refused = self._shortened(refused, tried), []
            elif tried and all(each.state == "refused" for each in (before | tried).values()):
                refused.append((message, content))
            queue += self._alert(message, {to: each for to, each in tried.items() if each.state == "refused"})
            ledger.commit()

    def _shortened(
        self, refused: list[tuple[Message, Content]], taken: RecipientStatuses
    ) -> list[tuple[Message, Content]]:
        """Queue as bare text the messages that were refused by a recipient who then took a later one.

        The fault is then in the message, as when its PDF is too large. One that is already bare is given up.
        """
        posts, reached = [], {to for to, status in taken.items() if status.state == "sent"}
        for message, content in refused:
            if reached.isdisjoint(self.channel.recipients(message.audience)):
                continue
            self._ledger.close_message(message)
            if content != (bare := Content(content.subject, content.text)):
                self._ledger.post(message, bare)
                posts.append((message, bare))
        return posts

    def _alert(self, about: Message, refused: RecipientStatuses) -> list[tuple[Message, Content]]:
        """Queue a message that tells `alerts_to` of a refusal, once for each period."""
        channel, recorded = self.channel, self._recorded[about.period]
        is_told = any(each.topic == _ALERT_TOPIC for each in recorded)
        if (
            not refused
            or is_told
            or not self._has_alerts
            or refused.keys() >= {*channel.recipients("alerts")}
        ):
            return []
        recorded.append(
            message := Message(channel.new_id(), about.period, _ALERT_TOPIC, "alerts", channel.name)
        )
        said = notice.delivery_alert(self._history, about.period.split()[0], failures(refused))
        self._ledger.post(message, content := channel.content(said, message))
        return [(message, content)]

    @property
    def _has_alerts(self) -> bool:
        return self.channel.recipients("alerts") != self.channel.recipients("to")


def _is_paused(statuses: RecipientStatuses) -> bool:
    return any(each.retry_at > time.time() for each in statuses.values())


def _is_finished(message: Message, before: RecipientStatuses, tried: RecipientStatuses) -> bool:
    """Return whether a message may leave the outbox: someone has it, and nobody else is still owed a try.

    One that may have arrived gets one more try, under the same id. Bad news gets them until it is confirmed.
    """
    if any(
        each.state == "pending" or (each.state == "unknown" and before.get(to) != each)
        for to, each in tried.items()
    ):
        return False
    states = {each.state for each in (before | tried).values()}
    return "sent" in states or ("unknown" in states and message.topic.startswith("passed"))
