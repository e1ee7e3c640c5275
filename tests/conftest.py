import io
import os
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

from tests.support.stores import s3_server

settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=600, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session")
def reference_logs():
    if not (folder := os.environ.get("EVALFRAME_REFERENCE_LOGS")):
        pytest.skip("EVALFRAME_REFERENCE_LOGS is not set")
    return Path(folder)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def _s3():
    with s3_server() as running:
        yield running


@pytest.fixture
def put(_s3, monkeypatch):
    """Writes an object to the bucket s3://logs, which the environment now reaches."""
    environment, client = _s3
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    def put(key, content):
        if isinstance(content, pl.DataFrame):
            getattr(content, f"write_{key.rpartition('.')[2]}")(packed := io.BytesIO())
            content = packed.getvalue()
        client.put_object(Bucket="logs", Key=key, Body=content)
        return f"s3://logs/{key}"

    return put


@pytest.fixture(scope="session")
def postgres():
    from tests.support.databases import running_postgres

    with running_postgres() as server:
        yield server
