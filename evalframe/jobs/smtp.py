"""Hand an email to an SMTP server, and report what became of it for each recipient."""

import smtplib
import ssl
import time
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.headerregistry import Address, HeaderRegistry
from pathlib import Path
from typing import Literal, get_args

from evalframe.errors import UsageError, argument
from evalframe.jobs import delivery
from evalframe.jobs.delivery import (
    UNCONFIRMED,
    DeliveryState,
    RecipientStatus,
    RecipientStatuses,
    Recorder,
    is_this_machine,
)

Security = Literal["starttls", "tls", "none"]

TIMEOUT_SECONDS, DATA_TIMEOUT_SECONDS = 300, 600
"""These are the waits of RFC 5321, 4.5.3.2. To give up sooner after the data would make duplicates."""
_LONGEST_COMMAND = 512
_PORTS = {"starttls": 587, "tls": 465, "none": 25}


def parse_address(text: str) -> Address:
    """Parse exactly one address. Given a string of several, smtplib drops or invents recipients."""
    if isinstance(text, str) and text.isprintable() and "=?" not in text:
        with suppress(ValueError, IndexError, AttributeError):
            header = HeaderRegistry()("To", text)
            (address,) = header.addresses  # type: ignore[attr-defined]
            if not header.defects and address.username and address.domain and address.addr_spec.isascii():
                return Address(address.display_name, address.username, address.domain)
    raise UsageError(f"{text!r} is not one email address in ASCII. Give a list, each like team@example.com.")


def login_name(username: str | None, sender: str, token: str | None) -> str | None:
    """Return the name to log in with. With a token, it defaults to the sender's address."""
    return username or (parse_address(sender).addr_spec if token else None)


@dataclass(frozen=True)
class Server:
    """These are the settings of an SMTP server, which are validated before any connection is made."""

    host: str
    port: int | None
    security: Security
    username: str | None
    password: str | None = field(repr=False)
    ca_file: Path | None
    token: str | None = field(default=None, repr=False)
    """An OAuth 2 access token, in place of the password."""

    def __post_init__(self) -> None:
        if self.security not in get_args(Security):
            raise UsageError(
                f"{argument('security', self.security)} is not a choice. Use starttls, tls or none."
            )
        if not self.host:
            raise UsageError(f"Name the mail server with {argument('host')}.")
        if bool(self.username) != bool(self.password) + bool(self.token):
            raise UsageError(
                f"{argument('username')} goes with a password or a token. Give it one, or leave all out."
            )
        if not f"{self.username}{self.password}{self.token}".isascii():
            raise UsageError(
                "The user name and its secret must be ASCII, which is all that smtplib can send."
            )
        if self.username and self.security == "none" and not is_this_machine(self.host):
            raise UsageError(
                f"{argument('security', 'none')} would send the login to {self.host} in clear. Use "
                "starttls or tls."
            )

    def send(
        self,
        sender: str,
        to: Sequence[str],
        content: bytes,
        record: Recorder = lambda _: None,
    ) -> RecipientStatuses:
        """Send an email, retrying temporary failures. `record` is called with each change of status."""
        statuses: RecipientStatuses = dict.fromkeys(to, RecipientStatus("pending"))

        def update(addresses: Sequence[str], state: DeliveryState, detail: str = "") -> None:
            for secret in filter(
                None, (self.password, self.token, self.token and b64encode(self._bearer().encode()).decode())
            ):
                detail = detail.replace(secret, "***")
            changed = dict.fromkeys(addresses, RecipientStatus(state, " ".join(detail.split())[:300]))
            statuses.update(changed)
            record(changed)

        def having(state: DeliveryState) -> list[str]:
            return [address for address, status in statuses.items() if status.state == state]

        for wait in (0, *delivery.RETRY_SECONDS):
            if not having("pending"):
                break
            time.sleep(wait)
            try:
                self._attempt(sender, having("pending"), content, update)
            except (OSError, UnicodeError) as error:
                detail, may_pass = self._diagnose(error)
                update(having("pending"), "pending", detail)
                if not may_pass:
                    break
        return statuses

    def _context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca_file)
        if self.ca_file:
            # From Python 3.13 on, the default refuses a private authority that lacks optional extensions.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def _attempt(
        self,
        sender: str,
        to: list[str],
        content: bytes,
        update: Callable[[Sequence[str], DeliveryState, str], None],
    ) -> None:
        context = None if self.security == "none" else self._context()
        port = self.port or _PORTS[self.security]
        smtp = (
            smtplib.SMTP_SSL(self.host, port, timeout=TIMEOUT_SECONDS, context=context)
            if self.security == "tls"
            else smtplib.SMTP(self.host, port, timeout=TIMEOUT_SECONDS)
        )
        with closing(smtp):
            if self.security == "starttls":
                smtp.starttls(context=context)
            smtp.ehlo_or_helo_if_needed()
            self._log_in(smtp)
            code, reply = smtp.mail(sender, [f"SIZE={len(content)}"] if smtp.has_extn("size") else [])
            if code == 552:
                return update(to, *_status_from_reply(code, reply))
            if code != 250:
                raise smtplib.SMTPResponseException(code, reply)
            accepted = []
            for address in to:
                code, reply = smtp.rcpt(address)
                if code == 421:
                    raise smtplib.SMTPResponseException(code, reply)
                if code in (250, 251):
                    accepted.append(address)
                else:
                    update([address], *_status_from_reply(code, reply))
            if accepted:
                update(accepted, UNCONFIRMED.state, UNCONFIRMED.detail)
                assert smtp.sock
                smtp.sock.settimeout(DATA_TIMEOUT_SECONDS)
                try:
                    code, reply = smtp.data(content)
                except smtplib.SMTPDataError as error:
                    code, reply = error.smtp_code, error.smtp_error  # type: ignore[assignment]
                update(accepted, *_status_from_reply(code, reply))
            with suppress(OSError):
                smtp.quit()

    def _log_in(self, smtp: smtplib.SMTP) -> None:
        """Log in, and keep a long secret off the AUTH line, as RFC 4954 asks in section 4."""
        secret = self._bearer() if self.token else f"\0{self.username}\0{self.password}"
        fits = len(b"AUTH XOAUTH2 %b\r\n" % b64encode(secret.encode())) <= _LONGEST_COMMAND
        if self.username and self.password:
            smtp.login(self.username, self.password, initial_response_ok=fits)
        elif self.token:
            if "XOAUTH2" not in smtp.esmtp_features.get("auth", "").upper():
                raise smtplib.SMTPNotSupportedError(f"{self.host} does not offer OAuth 2")
            # Any challenge after the token only describes a refusal, and wants an empty answer.
            answers = iter([secret])
            smtp.auth("XOAUTH2", lambda challenge=None: next(answers, ""), initial_response_ok=fits)

    def _bearer(self) -> str:
        return f"user={self.username}\x01auth=Bearer {self.token}\x01\x01"

    def _diagnose(self, error: Exception) -> tuple[str, bool]:
        """Return what went wrong, and whether a later attempt may succeed."""
        if isinstance(error, smtplib.SMTPAuthenticationError):
            fix = (
                "the token may have expired, so fetch a new one"
                if self.token
                else "check the user name and password"
            )
            # The reply is left out, since some servers repeat what they were sent.
            return (
                f"{self.host} rejected the login ({error.smtp_code}); {fix}",
                error.smtp_code < 500,
            )
        if isinstance(error, smtplib.SMTPResponseException):
            return _status_from_reply(error.smtp_code, error.smtp_error)[1], error.smtp_code < 500
        if isinstance(error, ssl.SSLCertVerificationError):
            problem = f"the certificate of {self.host} is not trusted ({error.verify_message})"
            return f"{problem}; for a private authority, set {argument('ca_file')}", False
        if isinstance(error, smtplib.SMTPNotSupportedError | ssl.SSLError):
            return f"{error}; check {argument('security')} and {argument('port')}", False
        if isinstance(error, FileNotFoundError):
            return f"there is no file {self.ca_file}; check {argument('ca_file')}", False
        fix = f"check {argument('host')}, {argument('port')} and {argument('security')}"
        # A server that kept silent for minutes is not asked again in this run.
        has_timed_out = isinstance(error.__context__ or error, TimeoutError)
        return f"no connection to {self.host} ({error}); {fix}", not has_timed_out


def _status_from_reply(code: int, reply: bytes | str) -> tuple[DeliveryState, str]:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return ("sent", "") if code == 250 else ("pending" if code < 500 else "refused", f"{code} {text}")
