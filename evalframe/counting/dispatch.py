"""From any source to `RawCounts`, on the engine that holds its rows."""

from typing import Any

from evalframe.counting.local import count_locally
from evalframe.counting.raw import RawCounts
from evalframe.reading.request import Request
from evalframe.reading.sources import open_log, open_remote


def count_log(data: Any, request: Request) -> RawCounts:
    if remote := open_remote(data, request):
        from evalframe.counting.remote import count_remotely

        return count_remotely(remote, request)
    with open_log(data, request) as log:
        return count_locally(log, request)
