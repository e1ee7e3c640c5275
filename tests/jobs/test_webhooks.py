"""A webhook gets each message once, whatever its server does, and its URL appears nowhere."""

import json
import re
import signal
import ssl
import time
from email.utils import formatdate

import pytest
import trustme

from evalframe import InputError
from tests.jobs.test_crashes import start
from tests.support.jobs import Site
from tests.support.mail import free_port
from tests.support.webhooks import SECRET, webhook_server

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("plain_pdfs")]
FLOOR = 'metric = "recall"\nmin = 0.6'


def with_hook(kind="json", when="always", variable="HOOK", gate=FLOOR):
    return f'{gate}\n[[webhook]]\nkind = "{kind}"\nurl_env = "{variable}"\nwhen = "{when}"'


@pytest.fixture
def hook(monkeypatch):
    with webhook_server() as hook:
        monkeypatch.setenv("HOOK", hook.url)
        yield hook


@pytest.fixture
def site(tmp_path, capfd):
    """It sends no email. Afterwards, nothing that it wrote or printed may hold the secret."""
    site = Site(tmp_path)
    site.configure(gate=with_hook())
    site.night(1, caught=20)
    yield site
    written = [path.read_bytes() for path in site.out.glob("*")]
    assert not any(SECRET[-6:].encode() in each for each in (*written, str(capfd.readouterr()).encode()))


def received(hook):
    return [each.body["subject"].split(":")[0] for each in hook.requests if each.code == 200]


def test_json_has_the_subject_and_the_gates_once(site, hook):
    result = site.judge(1)
    site.judge(1)
    (request,) = hook.requests
    assert (result.delivery, result.recipients) == ("sent", {"HOOK": "sent"})
    assert request.body == {
        "id": request.headers["Idempotency-Key"],
        **{
            name: getattr(result, name)
            for name in ("job", "period", "status", "subject", "messages", "warnings", "gates")
        },
    }
    site.judge(1, resend=True)
    assert [each.body["id"] for each in hook.requests] == [request.body["id"]] * 2


def test_each_channel_has_its_own_when_and_its_own_queue(tmp_path, inbox, hook):
    site = Site(tmp_path, inbox.port)
    site.configure(gate=with_hook(when="change"))
    inbox.data_reply = "451 Try later"
    for number, caught in enumerate([55, 55, 20, 20, 55], 1):
        site.night(number, caught)
        site.judge(number)
    assert received(hook) == ["[OK] fraud 2026-03-01", "[FAILED] fraud 2026-03-03", "[OK] fraud 2026-03-05"]
    inbox.data_reply = None
    site.judge(5)
    assert (len(inbox.messages), len(hook.requests)) == (5, 3)


def test_a_webhook_that_is_added_during_a_failure_hears_of_it(site, hook):
    site.configure(gate=FLOOR)
    site.judge(1)
    site.configure(gate=with_hook(when="change"))
    for number in (2, 3):
        site.night(number, caught=20)
        site.judge(number)
    assert received(hook) == ["[FAILED] fraud 2026-03-02"]


@pytest.mark.parametrize("code", [429, 500, 503])
def test_a_busy_server_gets_three_tries_and_then_the_next_run(site, hook, code):
    site.configure(gate=with_hook(when="change"))
    hook.replies = [(code, {})] * 4
    result = site.judge(1)
    assert (result.exit_code, result.delivery, len(hook.requests)) == (1, "pending", 3)
    assert str(code) in result.problems[0]
    site.night(2, caught=20)
    site.judge(2)
    assert received(hook) == ["[FAILED] fraud 2026-03-01"]


def test_a_short_retry_after_is_waited_out(site, hook):
    hook.replies = [(429, {"Retry-After": "1"})]
    assert site.judge(1).delivery == "sent"
    assert hook.requests[1].at - hook.requests[0].at >= 1


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_holds_for_later_runs(site, hook, monkeypatch, as_date):
    hook.replies = [(429, {"Retry-After": formatdate(time.time() + 600, usegmt=True) if as_date else "600"})]
    site.night(2)
    assert [site.judge(number).delivery for number in (1, 1, 2)] == ["pending"] * 3
    assert len(hook.requests) == 1
    monkeypatch.setattr("time.time", lambda now=time.time: now() + 601)
    assert site.judge(2).exit_code == 0
    assert received(hook) == ["[FAILED] fraud 2026-03-01", "[OK] fraud 2026-03-02"]


def test_a_time_out_is_unknown_and_is_sent_again_under_the_same_id(site, hook, monkeypatch):
    monkeypatch.setattr("evalframe.jobs.webhook.TIMEOUT_SECONDS", 1)
    hook.replies = [(None, {})]
    assert [site.judge(1).delivery for _ in range(3)] == ["unknown", "sent", "none"]
    assert hook.requests[0].body == hook.requests[1].body


@pytest.mark.parametrize("code", [301, 302, 307, 308, 404])
def test_a_redirect_is_not_followed_and_a_refused_message_is_kept(site, hook, code):
    with webhook_server() as other:
        hook.replies = [(code, {"Location": other.url})]
        result = site.judge(1)
    assert (result.delivery, len(hook.requests), other.requests) == ("refused", 1, [])
    assert ("redirect" in result.problems[0]) == (code != 404)
    site.night(2)
    site.judge(2)
    assert received(hook) == ["[FAILED] fraud 2026-03-01", "[OK] fraud 2026-03-02"]


@pytest.mark.parametrize(("nth", "copies"), [(1, 1), (2, 2)], ids=["before sending", "before recording"])
def test_a_kill_loses_nothing(site, hook, nth, copies):
    assert (
        start(site, 1, "evalframe.jobs.ledger.Ledger.set_statuses", nth, "SIGKILL").wait() == -signal.SIGKILL
    )
    assert [site.judge(1).delivery for _ in range(2)] == ["sent", "none"]
    assert received(hook) == ["[FAILED] fraud 2026-03-01"] * copies
    assert len({each.body["id"] for each in hook.requests}) == 1


def test_a_queued_message_follows_its_webhook_to_a_new_variable(site, hook, monkeypatch):
    hook.replies = [(404, {})]
    site.judge(1)
    monkeypatch.setenv("NEW_HOOK", hook.url)
    site.configure(gate=with_hook(variable="NEW_HOOK"))
    site.night(2)
    assert site.judge(2).exit_code == 0
    assert received(hook) == ["[FAILED] fraud 2026-03-01", "[OK] fraud 2026-03-02"]


def test_no_connection(site, monkeypatch):
    monkeypatch.setenv("HOOK", f"http://127.0.0.1:{free_port()}/{SECRET}")
    result = site.judge(1)
    assert (result.delivery, "HOOK failed: no connection" in result.problems[0]) == ("pending", True)


def test_the_certificate_is_verified(site, monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with webhook_server(context) as hook:
        monkeypatch.setenv("HOOK", hook.url)
        assert "certificate is not trusted" in site.judge(1).problems[0]
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert (site.judge(1).delivery, len(hook.requests)) == ("sent", 1)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "http://chat.invalid/",
        "file:///",
        "https://a:b@chat.invalid/",
        "https://chat.invalid:x/",
        "https://[/",
        "https://chat.invalid/a b",
        "https:///",
    ],
)
def test_a_url_that_is_unset_or_unsafe_is_refused_before_any_connection(site, monkeypatch, url):
    monkeypatch.setattr("socket.create_connection", lambda *_: pytest.fail("connected"))
    monkeypatch.setenv("HOOK", url and url + SECRET)
    with pytest.raises(InputError, match="https://" if url else "url_env") as refusal:
        site.judge(1)
    assert (SECRET in str(refusal.value), refusal.value.__context__, site.status()["exit_code"]) == (
        False,
        None,
        2,
    )


def test_a_url_in_the_job_file_is_not_repeated(site):
    site.configure(gate=with_hook(variable=f"https://chat.invalid/{SECRET}"))
    with pytest.raises(InputError, match="name of an environment variable") as refusal:
        site.judge(1)
    assert SECRET not in str(refusal.value)


def test_a_dry_run_writes_the_body_and_needs_no_url(site):
    site.judge(1, dry_run=True)
    assert json.loads((site.out / "fraud-2026-03-01.HOOK.json").read_text())["status"] == "failed"


def leaves(value, key):
    if isinstance(value, dict) and isinstance(value.get(key), str):
        yield value[key]
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from leaves(each, key)


@pytest.mark.parametrize("kind", ["slack", "teams"])
@pytest.mark.parametrize(
    "name",
    ["<!channel> @here", "<https://a.example|x>", "[x](https://a.example)", "<at>Kim</at> www.a.example"],
)
def test_a_name_makes_no_mention_or_link(site, hook, kind, name):
    site.configure(name=name, gate=with_hook(kind, gate=f'{FLOOR}\nby = "shop"'), inputs='by = "shop"')
    site.night(1, caught=20, model=name, shop=name)
    site.judge(1)
    body = hook.requests[0].body
    texts = "\n".join(leaves(body, "text"))
    assert not re.search(r"<[!@#a-z]|@here|\]\(|://|www\.", texts)
    assert name.replace("<", "&lt;" if kind == "slack" else "<")[:5] in texts.replace(
        "\N{ZERO WIDTH SPACE}", ""
    )
    assert "0.333 (at least 0.6). Failed: too low." in texts
    assert {"mrkdwn", "TextBlock"}.isdisjoint(leaves(body, "type"))
