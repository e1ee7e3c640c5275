"""Writing a file loses nothing and exposes nothing."""

import os
import stat

import pytest

from evalframe import UsageError, evaluate, run_job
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


@pytest.mark.parametrize(
    "path", ["", ".", "new/", "s3://logs/a.md", "gs:/logs/a.md", "https://example.com/a.md"]
)
def test_a_path_that_names_no_local_file_is_refused(write_to, path, tmp_path):
    with pytest.raises(UsageError):
        write_to(path)
    assert list(tmp_path.iterdir()) == []


def test_a_file_url_is_a_path(write_to, tmp_path):
    write_to((tmp_path / "my file.md").as_uri())
    assert [each.name for each in tmp_path.iterdir()] == ["my file.md"]


def test_neither_a_command_nor_a_job_makes_a_folder_called_s3(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOG.write_csv("log.csv")
    for command in (["report", "log.csv", "-o", "s3://logs/a.html"], ["init", "s3://logs/job.toml"]):
        with pytest.raises(SystemExit, match="2"):
            main(command)
    site = Site(tmp_path)
    site.file.write_text(site.file.read_text() + '\n[report]\nfolder = "s3://logs/out"')
    with pytest.raises(UsageError, match="Name a local folder"):
        run_job(site.file)
    assert not (tmp_path / "s3:").exists()
