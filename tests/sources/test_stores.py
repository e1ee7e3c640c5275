"""S3, against a real server."""

import gzip
import os
import traceback

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from polars.testing import assert_frame_equal

from evalframe import InputError, evaluate
from tests.support.logs import binary, scored
from tests.support.mail import free_port
from tests.support.stores import s3_server

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("s3")]
LOG = binary(3, 1, 0, 4)


def sizes(source, **options):
    return evaluate(source, **options).summary(metrics=[]).rows()


def test_objects_folders_globs_and_fields(put):
    for model in ("007", "a b%20+서울"):
        for at in (1, 2):
            one = put(f"runs/{model}/day={at}/part.parquet", LOG)
    put("runs/007/day=2/late.csv.gz", gzip.compress(LOG.write_csv().encode()))
    for key in (
        "runs/_SUCCESS",
        "runs/007/",
        "runs/007_$folder$",
        "runs/_temporary/0.parquet",
        "runs-old/0.parquet",
    ):
        put(key, b"junk" * key.endswith("parquet"))
    assert sizes(one) == [("model", 8)]
    assert sizes("s3://logs/runs", model=None) == sizes("s3://logs/runs/", model=None) == [("model", 40)]
    assert sizes("s3://logs/runs/007/day=[12]/*.parquet", by="day") == [("model", 1, 8), ("model", 2, 8)]
    assert sizes("s3://logs/runs/{model}") == [("007", 24), ("a b%20+서울", 16)]


def test_truth_and_a_source_for_each_model(put):
    log = scored()
    sources = {
        name: put(f"pair/{name}.ndjson", log.filter(model=name).drop("y_true")) for name in ("m0", "m1")
    }
    truths = put("pair/truth.parquet", log.filter(model="m0").select("id", "y_true"))
    assert_frame_equal(
        evaluate(sources, truth_from=truths, id="id").compare(), evaluate(log, id="id").compare()
    )


def test_a_delta_table(put):
    write_deltalake("s3://logs/lake/table", LOG.to_arrow())
    DeltaTable("s3://logs/lake/table").delete("y_true != y_pred")
    assert sizes("s3://logs/lake/table") == sizes("s3://logs/lake/") == [("model", 7)]
    with pytest.raises(InputError, match="file of the Delta table"):
        evaluate("s3://logs/lake/table/*.parquet")


def test_a_profiles_endpoint_serves_the_listing_too(put, monkeypatch, write):
    path = put("profile/log.parquet", LOG)
    names = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    lines = [f"{name.lower().replace('aws_endpoint', 'endpoint')} = {os.environ[name]}" for name in names]
    monkeypatch.setenv("AWS_CONFIG_FILE", str(write("config", "\n".join(["[default]", *lines]))))
    for name in names[1:]:
        monkeypatch.delenv(name)
    # The profile's endpoint comes first. Nothing listens at this one.
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    assert sizes(path) == [("model", 8)]


def test_a_rotated_log_and_a_programs_messages(put):
    for key in ("rotated/predictions.log", "rotated/predictions.log.1"):
        put(key, LOG.write_ndjson().encode())
    put("rotated/server.log", b"Started\n")
    assert sizes("s3://logs/rotated") == [("model", 16)]


def refusal(source, secrets, **options):
    with pytest.raises(InputError) as caught:
        evaluate(source, **options)
    whole = "".join(
        line for line in traceback.format_exception(caught.value) if not line.startswith("  File")
    )
    assert not [secret for secret in secrets if secret in whole]
    return str(caught.value)


def test_nothing_there_is_told_apart_from_no_bucket_and_no_server(put, monkeypatch):
    assert "No log file found" in refusal("s3://logs/absent/*.csv", [])
    for path in ("s3://lgos/a.parquet", "s3://lgos/runs/*.csv", "s3://lgos"):
        assert "there is no bucket 'lgos'" in refusal(path, [])
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    assert "Cannot reach" in refusal("s3://logs/runs", [])


def test_wrong_credentials_say_so_and_stay_secret(monkeypatch):
    with s3_server(checks_credentials=True) as (environment, _):
        for wrong in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            for name, value in (environment | {wrong: "WRONG0123456789SECRET"}).items():
                monkeypatch.setenv(name, value)
            secrets = [
                "WRONG0123456789SECRET",
                environment["AWS_ACCESS_KEY_ID"],
                environment["AWS_SECRET_ACCESS_KEY"],
            ]
            for path in ("s3://logs/a.parquet", "s3://logs/runs/*.csv"):
                assert "access was denied" in refusal(path, secrets)


@pytest.mark.parametrize(
    "url",
    [
        "s3://AKIA:hunter/22@logs/a.csv",
        "az://logs/a.csv?sv=1&sig=hunter/22",
        "https://127.0.0.1/a.csv?token=hunter/22",
    ],
)
def test_credentials_in_a_path_are_not_repeated(url, put):
    assert "…" in refusal(url, ["hunter"])
    assert "…" in refusal(pl.DataFrame({"id": [1], "y_pred": [1]}), ["hunter"], truth_from=url, id="id")
