"""Lists, fetches and writes objects in S3, GCS and Azure, and reports failures without their secrets."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from evalframe.errors import InputError

_SCHEMES = ("s3", "s3a", "gs", "az", "abfs", "abfss")
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
_USER = re.compile(r"(?<=://)[^/@\s:]*:[^@\s]*@")
_PASSWORD = re.compile(r"(password|pwd)\s*=\s*('[^']*'|\S+)", re.IGNORECASE)
_QUERY = re.compile(r"\?[^\s/]*=\S*")
_SECRET_NAMES = re.compile(
    "(AWS_|AZURE_|GOOGLE_|PG|SNOWFLAKE_).*(KEY|SECRET|TOKEN|PASSWORD|SAS).*", re.IGNORECASE
)
_NO_BUCKET = re.compile("NoSuchBucket|ContainerNotFound|bucket does not exist", re.IGNORECASE)
_DENIED = re.compile(
    r"\b40[13] (Unauthorized|Forbidden)|AccessDenied|InvalidAccessKey|SignatureDoesNot|(Expired|Invalid)Token"
    "|credential|privileges",
    re.IGNORECASE,
)


class Stored(NamedTuple):
    """An object in a store, with a `version` that changes when its content does."""

    url: str
    size: int
    version: str


def is_url(path: str) -> bool:
    """Whether a path starts with a scheme, such as s3://."""
    return bool(_URL.match(path))


def is_store(path: str) -> bool:
    """Whether a path is the URL of something in an object store."""
    return is_url(path) and path.partition("://")[0] in _SCHEMES


def without_secrets(text: str) -> str:
    """Hide the credentials of the environment, and those in URLs and connection strings, in a text."""
    for name, value in os.environ.items():
        if _SECRET_NAMES.fullmatch(name) and len(value) > 7:
            text = text.replace(value, "…")
    return _PASSWORD.sub(r"\1=…", _QUERY.sub("?…", _USER.sub("…@", text)))


def check_url(url: str) -> None:
    """Refuse a URL of an unknown scheme, or one that holds credentials."""
    if not is_store(url):
        raise InputError(
            f"Cannot read {without_secrets(url)}: a path is local, or starts with s3://, gs:// or az://. "
            "Download the log, or pass a LazyFrame that reads it."
        )
    if _USER.search(url) or _QUERY.search(url):
        raise InputError(
            f"{without_secrets(url)} holds credentials. Take them out of the path, and set them in the "
            "environment, as with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )


def refusal(url: str, error: BaseException, action: str = "read") -> InputError | None:
    """Explain an error if it is the store's refusal. Its own words may quote a key, so they are left out."""
    if _NO_BUCKET.search(str(error)):
        return InputError(
            f"Cannot {action} {url}: there is no bucket {urlsplit(url).netloc!r}. Check its name."
        )
    if _DENIED.search(str(error)):
        return InputError(
            f"Cannot {action} {url}: access was denied, or no credentials were found. Check the credentials, "
            f"and that they may {'list and ' * (action == 'read')}{action} it."
        )
    return None


@contextmanager
def _opened(url: str, action: str = "read") -> Iterator[tuple[Any, str, str]]:
    """Yield the store of a URL's bucket, the bucket's own URL, and the key within it."""
    from obstore.store import from_url

    scheme, _, rest = url.partition("://")
    bucket, _, key = rest.partition("/")
    options: dict[str, Any] = {
        "client_options": {"allow_http": True, "timeout": timedelta(hours=1)},
        "retry_config": {"max_retries": 3},
    }
    try:
        # Polars too leaves profiles and single sign-on to boto3, if that is installed.
        if scheme.startswith("s3") and "AWS_ACCESS_KEY_ID" not in os.environ and find_spec("boto3"):
            options |= _from_profile()
        yield from_url(f"{scheme}://{bucket}", **options), f"{scheme}://{bucket}/", key
    except InputError:
        raise
    except FileNotFoundError as error:
        raise refusal(url, error, action) or InputError(
            f"Cannot {action} {url}: there is no such object."
        ) from None
    except Exception as error:  # Each source of credentials has errors of its own.
        detail = without_secrets(str(error)).strip().split("\n")[0][:200]
        raise refusal(url, error, action) or InputError(
            f"Cannot reach {url}: {detail}. Check the network, the endpoint and the region."
        ) from None


def _from_profile() -> dict[str, Any]:
    """Return the credentials of boto3's profile, and its endpoint, which Polars will scan at."""
    from boto3 import Session
    from obstore.auth.boto3 import Boto3CredentialProvider

    session = Session()
    endpoint = session._session.get_scoped_config().get("endpoint_url")
    return {"credential_provider": Boto3CredentialProvider(session)} | (
        {"endpoint": endpoint} if endpoint else {}
    )


def bytes_at(path: str, start: int, size: int) -> bytes:
    """Read part of an object, or of a file on disk."""
    if is_url(path):
        with _opened(path) as (store, _, key):
            return bytes(store.get_range(key, start=start, length=size))
    with open(path, "rb") as file:  # noqa: PTH123
        file.seek(start)
        return file.read(size)


def lines_of(path: str) -> Iterator[bytes]:
    """Read an object, or a file on disk, a line at a time."""
    if is_url(path):
        with _opened(path) as (store, _, key):
            yield from io.BytesIO(store.get(key).bytes())
    else:
        with open(path, "rb") as file:  # noqa: PTH123
            yield from file


def objects_at(url: str) -> Iterator[Stored]:
    """Yield the object of that name or else, in no order, those under it."""
    with _opened(url) as (store, bucket, key):
        try:
            batches = (
                [[store.head(key)]]
                if key and not key.endswith("/")
                else store.list(key or None, chunk_size=1000)
            )
        except FileNotFoundError:
            batches = store.list(key, chunk_size=1000)
        for batch in batches:
            for each in batch:
                yield Stored(bucket + each["path"], each["size"], each["e_tag"] or str(each["last_modified"]))


def download(url: str, path: str) -> None:
    """Copy an object to a file on disk."""
    with _opened(url) as (store, _, key), open(path, "wb") as file:  # noqa: PTH123
        file.writelines(store.get(key).stream())


def upload(url: str, content: bytes) -> None:
    """Replace an object. A store shows a new one only once all of it has arrived."""
    with _opened(url, "write") as (store, _, key):
        store.put(key, content)
