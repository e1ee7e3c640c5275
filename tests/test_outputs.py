"""Writing a file loses nothing and exposes nothing."""

import os
import socket
import socketserver
import stat
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import evalframe
from evalframe import InputError, RenderError, UsageError, evaluate, run_job
from evalframe.cli import main
from tests.support.jobs import Site
from tests.support.logs import binary

LOG = binary(3, 1, 0, 4)


@pytest.fixture(params=["save", "report"])
def write_to(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return getattr(evaluate(LOG), request.param)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_keeps_its_mode_and_its_link(write_to, mode, tmp_path):
    target, link = tmp_path / "published.md", tmp_path / "latest.md"
    target.write_text("stale")
    target.chmod(mode)
    link.symlink_to(target)
    write_to(link)
    assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, mode)
    assert target.read_bytes() != b"stale"


def test_a_pipe_stays_a_pipe(write_to, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.md")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_to(pipe)
        assert (len(reader.read()) > 100, pipe.is_fifo()) == (True, True)


@pytest.mark.parametrize("path", ["", ".", "new/", "s3://logs", "s3:/logs/new/", "https://example.com/a.md"])
def test_a_path_that_names_no_file_is_refused(write_to, path, tmp_path):
    with pytest.raises(UsageError):
        write_to(path)
    assert list(tmp_path.iterdir()) == []


def test_a_file_url_is_a_path(write_to, tmp_path):
    write_to((tmp_path / "my file.md").as_uri())
    assert [each.name for each in tmp_path.iterdir()] == ["my file.md"]


def test_neither_a_command_nor_a_job_makes_a_folder_called_s3(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOG.write_csv("log.csv")
    for command in (["errors", "log.csv", "-o", "s3://logs/a.csv"], ["init", "s3://logs/job.toml"]):
        with pytest.raises(SystemExit, match="2"):
            main(command)
    site = Site(tmp_path)
    site.file.write_text(site.file.read_text() + '\n[report]\nfolder = "s3://logs/out"')
    with pytest.raises(UsageError, match="Name a local folder"):
        run_job(site.file)
    assert not (tmp_path / "s3:").exists()


def test_results_are_written_to_a_store(put, _s3, tmp_path, monkeypatch):  # noqa: PT019
    monkeypatch.chdir(tmp_path)
    client, evaluation = _s3[1], evaluate(log := put("outputs/log.parquet", LOG))
    evaluation.save("s3://logs/outputs/내 shard 0.zip")
    assert evalframe.load(Path("s3://logs/outputs/내 shard 0.zip")).summary().equals(evaluation.summary())
    report = evaluation.report("s3://logs/outputs/a.md")
    assert (
        client.get_object(Bucket="logs", Key="outputs/a.md")["Body"].read().decode() == report.to_markdown()
    )
    with pytest.raises(SystemExit, match="0"):
        main(["report", log, "-o", "s3://logs/outputs/a.pdf"])
    assert client.get_object(Bucket="logs", Key="outputs/a.pdf")["Body"].read().startswith(b"%PDF")
    with pytest.raises(UsageError, match="one of the inputs"):
        evaluation.save(log)
    with pytest.raises(RenderError, match="no bucket 'absent'"):
        evaluation.save("s3://absent/a.zip")
    with pytest.raises(InputError, match="no such object"):
        evalframe.load("s3://logs/outputs/absent.zip")
    assert list(tmp_path.iterdir()) == []


def test_an_upload_that_breaks_off_leaves_the_old_object(put, _s3, monkeypatch):  # noqa: PT019
    url, client = put("outputs/kept.html", b"old"), _s3[1]
    store = urlsplit(os.environ["AWS_ENDPOINT_URL"])

    class PassesOnAPart(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((store.hostname, store.port)) as onward:
                onward.sendall(self.request.recv(4000, socket.MSG_WAITALL))

    with socketserver.TCPServer(("127.0.0.1", 0), PassesOnAPart) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_address[1]}")
        with pytest.raises(RenderError, match="Cannot reach"):
            evaluate(LOG).report(url)
        proxy.shutdown()
    assert client.get_object(Bucket="logs", Key="outputs/kept.html")["Body"].read() == b"old"
