"""A channel carries a job's messages: by email, or to one webhook."""

import os
from typing import Protocol
from uuid import uuid4

from evalframe.errors import UsageError
from evalframe.jobs import mail
from evalframe.jobs.config import EmailOptions, Job, WebhookOptions, When
from evalframe.jobs.delivery import Audience, Content, Message, RecipientStatuses, Recorder
from evalframe.jobs.notice import Notice
from evalframe.jobs.payloads import payload
from evalframe.jobs.smtp import Server, login_name
from evalframe.jobs.webhook import Endpoint


class Channel(Protocol):
    """The outbox decides what is owed, and a channel knows how to write it and to whom it goes."""

    name: str
    """The ledger keeps its messages under this name, which for a webhook is its kind and its variable."""
    when: When
    suffix: str
    """The end of the name of the file that a dry run writes."""

    def authenticate(self) -> None:
        """Read the secrets from the environment, or refuse the job. A dry run needs none."""

    def new_id(self) -> str: ...

    def recipients(self, audience: Audience) -> list[str]: ...

    def content(self, notice: Notice, message: Message) -> Content: ...

    def to_bytes(self, message: Message, content: Content) -> bytes: ...

    def send(
        self, message: Message, content: Content, to: list[str], record: Recorder
    ) -> RecipientStatuses: ...


def channels_of(job: Job) -> list[Channel]:
    """List a job's channels."""
    return [*([_Email(job, job.email)] if job.email else []), *map(_Webhook, job.webhook)]


class _Email:
    name, suffix = "email", ".eml"

    def __init__(self, job: Job, options: EmailOptions) -> None:
        self._job, self._options, self.when = job, options, options.when

    def authenticate(self) -> None:
        own = self._options
        password = own.password_env and _secret(own.password_env, "password_env")
        token = own.token_env and _secret(own.token_env, "token_env").strip()
        username = login_name(own.username, own.sender, token)
        ca_file = self._job.resolve(own.ca_file) if own.ca_file else None
        self._server = Server(own.host, own.port, own.security, username, password, ca_file, token)

    def new_id(self) -> str:
        return mail.new_message_id(self._options.sender)

    def _addresses(self, audience: Audience) -> list[str]:
        to, alerts = self._options.to, self._options.alerts_to or self._options.to
        return list(dict.fromkeys({"to": to, "alerts": alerts, "both": to + alerts}[audience]))

    def recipients(self, audience: Audience) -> list[str]:
        return mail.mailboxes(self._addresses(audience))

    def content(self, notice: Notice, message: Message) -> Content:
        return notice.email()

    def to_bytes(self, message: Message, content: Content) -> bytes:
        return mail.to_bytes(content, self._options.sender, self._addresses(message.audience), message.id)

    def send(self, message: Message, content: Content, to: list[str], record: Recorder) -> RecipientStatuses:
        (sender,) = mail.mailboxes([self._options.sender])
        return self._server.send(sender, to, self.to_bytes(message, content), record)


class _Webhook:
    def __init__(self, options: WebhookOptions) -> None:
        self._options, self.when = options, options.when
        self.name, self.suffix = f"{options.kind} {options.url_env}", f".{options.url_env}.json"

    def authenticate(self) -> None:
        variable = self._options.url_env
        self._endpoint = Endpoint(variable, _secret(variable, "url_env").strip())

    def new_id(self) -> str:
        return str(uuid4())

    def recipients(self, audience: Audience) -> list[str]:
        return [self._options.url_env]

    def content(self, notice: Notice, message: Message) -> Content:
        return Content(notice.subject, payload(self._options.kind, notice, message.id))

    def to_bytes(self, message: Message, content: Content) -> bytes:
        return content.text.encode()

    def send(self, message: Message, content: Content, to: list[str], record: Recorder) -> RecipientStatuses:
        return dict.fromkeys(to, self._endpoint.send(self.to_bytes(message, content), message.id, record))


def _secret(variable: str, key: str) -> str:
    if secret := os.environ.get(variable):
        return secret
    # The name is not repeated, in case it is the secret itself.
    what = key.removesuffix("_env").replace("url", "webhook's URL")
    raise UsageError(f"The environment variable that `{key}` names is not set. Set it to the {what}.")
