"""Post JSON to a webhook. Its URL is a secret, so no status or error holds any part of it."""

import math
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from http.client import HTTPException, HTTPResponse
from urllib import request
from urllib.error import URLError
from urllib.parse import urlsplit

from evalframe.errors import UsageError
from evalframe.jobs import delivery
from evalframe.jobs.delivery import UNCONFIRMED, RecipientStatus, Recorder, is_this_machine
from evalframe.version import __version__

TIMEOUT_SECONDS = 20
_LONGEST_WAIT, _LONGEST_DELAY = 60, 24 * 3600
"""A run waits out a `Retry-After` of up to a minute. A later run honours one of up to a day."""


@dataclass(frozen=True)
class Endpoint:
    """This is a webhook's URL, which is validated before any connection is made."""

    variable: str
    """The environment variable that holds the URL, by which messages name the webhook."""
    url: str = field(repr=False)

    def __post_init__(self) -> None:
        with suppress(ValueError):
            parts = urlsplit(self.url)
            is_plain = self.url.isascii() and self.url.isprintable() and " " not in self.url
            is_safe = parts.scheme == "https" or (parts.scheme == "http" and self._is_local)
            if is_plain and is_safe and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
                return
        raise UsageError(
            f"{self.variable} holds no URL for a webhook. It must start with https://, unless it is on this "
            "machine, and have no space, user name or letter outside ASCII."
        )

    @property
    def _is_local(self) -> bool:
        return is_this_machine(urlsplit(self.url).hostname or "")

    def send(self, body: bytes, message_id: str, record: Recorder) -> RecipientStatus:
        """Post some JSON, retrying temporary failures."""
        for wait in (*delivery.RETRY_SECONDS, math.inf):
            record({self.variable: UNCONFIRMED})
            status = self._attempt(body, message_id)
            record({self.variable: status})
            wait = max(wait, status.retry_at - time.time())
            if status.state != "pending" or wait > _LONGEST_WAIT:
                break
            time.sleep(wait)
        return status

    def _attempt(self, body: bytes, message_id: str) -> RecipientStatus:
        # An opener with only these handlers follows no redirect, and raises for no status.
        opener = request.OpenerDirector()
        proxies = request.ProxyHandler({} if self._is_local else None)
        for handler in (
            proxies,
            request.HTTPHandler(),
            request.HTTPSHandler(context=ssl.create_default_context()),
        ):
            opener.add_handler(handler)
        headers = {
            "Content-Type": "application/json",
            "User-Agent": f"evalframe/{__version__}",
            "Idempotency-Key": message_id,
        }
        try:
            with opener.open(request.Request(self.url, body, headers), timeout=TIMEOUT_SECONDS) as reply:
                return self._status_of(reply)
        except (URLError, ValueError) as error:
            # urllib wraps only what fails before the whole request is sent.
            cause = getattr(error, "reason", error)
            is_untrusted = isinstance(cause, ssl.SSLCertVerificationError)
            problem = (
                "its certificate is not trusted"
                if is_untrusted
                else f"no connection ({type(cause).__name__})"
            )
            fix = "for a private authority, set SSL_CERT_FILE" if is_untrusted else "check its URL"
            return RecipientStatus("pending", f"{problem}; {fix}")
        except (OSError, HTTPException):
            return UNCONFIRMED

    def _status_of(self, reply: HTTPResponse) -> RecipientStatus:
        """Read only the code of a reply, since its words may repeat the URL."""
        code = reply.status
        if 200 <= code < 300:
            return RecipientStatus("sent")
        if code in (408, 429) or code >= 500:
            return RecipientStatus("pending", f"{code}, so the server is busy or down", _retry_at(reply))
        problem = "a redirect, which is never followed" if code < 400 else "a refusal"
        return RecipientStatus("refused", f"{code}, {problem}; check the URL in {self.variable}")


def _retry_at(reply: HTTPResponse) -> float:
    """Read `Retry-After`, which is in seconds or is a date, as a Unix time."""
    text, now = reply.headers.get("Retry-After", "").strip(), time.time()
    try:
        asked = now + float(text) if text[:1].isdigit() else parsedate_to_datetime(text).timestamp()
    except (ValueError, OverflowError):
        return 0
    return min(asked, now + _LONGEST_DELAY)
