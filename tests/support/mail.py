"""A real SMTP server on loopback, which can be told to misbehave."""

import base64
import email
import email.policy
import socket
from contextlib import contextmanager

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Inbox:
    def __init__(self, port):
        self.port = port
        self.messages = []
        self.recipient_replies = {}
        self.data_reply = None
        self.hangs_up = False
        self.attempts = 0
        self.token = None
        self.refuses = None

    @property
    def subjects(self):
        return [message["Subject"] for message in self.messages]

    async def auth_XOAUTH2(self, server, arguments):
        """As Microsoft's and Google's servers do it: a refusal comes as a challenge first."""
        self.auth_line = " ".join(arguments)
        given = base64.b64decode(arguments[1]) if arguments[1:] else await server.challenge_auth("")
        given = given.decode()
        if given == f"user=reports@example.com\x01auth=Bearer {self.token}\x01\x01":
            return AuthResult(success=True)
        await server.challenge_auth('{"status":"401"}')
        return AuthResult(success=False, handled=False, message=f"535 5.7.3 Expired: {arguments[-1]}")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.recipient_replies:
            return self.recipient_replies[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.attempts += 1
        if self.data_reply:
            return self.data_reply
        if self.refuses and self.refuses in envelope.content:
            return "552 5.3.4 Message too big"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients, message.raw = envelope.rcpt_tos, envelope.content
        message.encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.messages.append(message)
        if self.hangs_up:
            server.transport.abort()
        return "250 OK"


@contextmanager
def mail_server(port=None, **options):
    inbox = Inbox(port or free_port())
    controller = Controller(inbox, hostname="127.0.0.1", port=inbox.port, ready_timeout=60, **options)
    controller.start()
    try:
        yield inbox
    finally:
        controller.stop()


def text_of(message):
    return message.get_body(["plain"]).get_content()


def pdf_of(message):
    return next((part.get_content() for part in message.iter_attachments()), None)
