"""From any source to `RawCounts`, on the engine that holds its rows."""

from typing import Any

from evalframe.counting.local import count_locally
from evalframe.counting.raw import RawCounts
from evalframe.reading.engines import is_remote, open_remote
from evalframe.reading.log import open_log
from evalframe.reading.request import Request


def count_log(data: Any, request: Request) -> RawCounts:
    if is_remote(data):
        frame, roles = open_remote(data, request)
        from evalframe.counting.remote import count_remotely

        return count_remotely(frame, roles, request)
    with open_log(data, request) as log:
        return count_locally(log, request)
