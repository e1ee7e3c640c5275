"""Turn a report into an email, and send one outside a job with `send_report`."""

import os
from collections.abc import Sequence
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path

from evalframe.errors import DeliveryError, UsageError, argument
from evalframe.jobs.delivery import Content, failures
from evalframe.jobs.smtp import Security, Server, login_name, parse_address
from evalframe.language.shortening import shorten
from evalframe.options import names_in
from evalframe.reporting.report import Report

_SUBJECT_WIDTH = 200


def email_of(report: Report, subject: str, filename: str = "report.pdf") -> Content:
    """Build an email with a report's first page as its body, and the whole PDF attached."""
    return Content(subject, report.to_text(), report._first_page("email.html.j2"), report.to_pdf(), filename)


def to_bytes(content: Content, sender: str, to: Sequence[str], message_id: str) -> bytes:
    """Serialize an email as a MIME message that is ready for SMTP."""
    message = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    message["From"] = parse_address(sender)
    message["To"] = [parse_address(address) for address in to]
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = message_id
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(content.text)
    if content.html:
        message.add_alternative(content.html, subtype="html")
    if content.pdf:
        message.add_attachment(content.pdf, "application", "pdf", filename=content.filename)
    # A reader would decode "=?...?=", and what comes out may hold a line break.
    subject = shorten(content.subject, _SUBJECT_WIDTH).replace("=?", "= ?").strip()
    if not subject.isascii():
        # The message's own folding can change the spaces in a subject of mixed scripts.
        subject = Header(subject, "utf-8", 76, "Subject").encode(linesep="\r\n")
    return f"Subject: {subject}\r\n".encode() + message.as_bytes()


def new_message_id(sender: str) -> str:
    """Return a unique Message-ID in the sender's domain."""
    return make_msgid(domain=parse_address(sender).domain)


def mailboxes(addresses: Sequence[str]) -> list[str]:
    """Return the bare addresses, without display names or duplicates."""
    return list(dict.fromkeys(parse_address(address).addr_spec for address in addresses))


def send_report(
    report: Report,
    *,
    to: str | Sequence[str],
    sender: str,
    host: str,
    port: int | None = None,
    security: Security = "starttls",
    username: str | None = None,
    password: str | None = None,
    subject: str | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    token: str | None = None,
) -> None:
    """Email a report's first page as text and HTML, with the whole PDF attached.

    Args:
        report: The report to send, from `Evaluation.report`.
        to: The recipient's address, or a list of them.
        sender: The address that the email comes from.
        host: The SMTP server.
        port: The server's port. The default is 587 for "starttls", 465 for "tls" and 25 for "none".
        security: How the connection is encrypted. The server's certificate is always verified.
        username: The name to log in with. With a `token`, the default is the sender.
        password: The password to log in with.
        subject: The subject line. The default is the report's title and verdict.
        ca_file: The certificate of a private authority, to verify the server against.
        token: An OAuth 2 access token, in place of `password`.

    Raises:
        DeliveryError: Some recipient did not get the email.
    """
    if not isinstance(report, Report):
        raise UsageError("send_report takes a Report. Make one with evaluation.report().")
    if not (addresses := names_in(to)):
        raise UsageError(f"{argument('to')} is empty. Give at least one address.")
    username = login_name(username, sender, token)
    server = Server(
        host, port, security, username, password, None if ca_file is None else Path(ca_file), token
    )
    (origin,), recipients = mailboxes([sender]), mailboxes(addresses)
    email = email_of(report, subject or f"{report.title}: {report.headline}")
    statuses = server.send(origin, recipients, to_bytes(email, sender, addresses, new_message_id(sender)))
    if problems := failures(statuses):
        if reached := [address for address, status in statuses.items() if status.state == "sent"]:
            problems.append(f"It did reach {', '.join(reached)}.")
        raise DeliveryError(" ".join(problems))
