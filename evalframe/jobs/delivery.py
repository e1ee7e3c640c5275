"""What email and webhooks share: a message, its content, and what became of it for each recipient."""

import ipaddress
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

DeliveryState = Literal["sent", "pending", "refused", "unknown"]
Audience = Literal["to", "alerts", "both"]

RETRY_SECONDS = (1.0, 4.0)
"""The waits before a busy server is tried again."""


@dataclass(frozen=True)
class Message:
    """The ledger keeps this record of each email or post to a webhook, whether or not it has been sent."""

    id: str
    period: str
    topic: str
    """What it says about the period. A period gets a new message only when this changes."""
    audience: Audience
    channel: str
    """The name of the `Channel` that carries it."""


@dataclass(frozen=True)
class Content:
    """This is what a message says, apart from who sends and receives it. A webhook's `text` is its JSON."""

    subject: str
    text: str
    html: str = ""
    pdf: bytes | None = None
    filename: str = ""


class RecipientStatus(NamedTuple):
    """This is what became of a message for one recipient, with the reason for any failure."""

    state: DeliveryState
    """`pending` may work later; `refused` was turned down; `unknown` may have arrived."""
    detail: str = ""
    """It starts with the code of the server's reply, if there was one."""
    retry_at: float = 0
    """The Unix time before which the server asked not to be tried again."""


RecipientStatuses = dict[str, RecipientStatus]
Recorder = Callable[[RecipientStatuses], None]
"""A function that is told of each change of status at once, so that a kill cannot lose it."""

UNCONFIRMED = RecipientStatus(
    "unknown", "the connection ended before the server confirmed; it may have arrived"
)


def failures(statuses: RecipientStatuses) -> list[str]:
    """Return a sentence for each reason why some recipients did not get a message."""
    reasons: dict[str, list[str]] = {}
    for address, status in statuses.items():
        if status.state != "sent":
            reasons.setdefault(status.detail, []).append(address)
    return [f"Delivery to {', '.join(addresses)} failed: {reason}." for reason, addresses in reasons.items()]


def is_this_machine(host: str) -> bool:
    """Return whether a host is on loopback, where a secret may travel in clear."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
