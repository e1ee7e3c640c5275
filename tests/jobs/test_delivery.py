"""What becomes of an email when the server misbehaves."""

import base64
import re
import smtplib
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from evalframe import DeliveryError, InputError, evaluate, send_report
from tests.support.jobs import Site
from tests.support.logs import binary
from tests.support.mail import free_port, mail_server, pdf_of, text_of

pytestmark = pytest.mark.usefixtures("plain_pdfs")

PASSWORD = "correct-horse"


def test_a_busy_server_is_retried_and_the_next_run_sends(site, inbox):
    site.nights(2)
    inbox.data_reply = "451 Try later"
    assert (site.judge(1).exit_code, inbox.attempts) == (4, 3)
    inbox.data_reply = None
    assert site.judge(2).exit_code == 0
    assert [subject.partition(":")[0] for subject in inbox.subjects] == [
        "[WARN] fraud 2026-03-01",
        "[OK] fraud 2026-03-02",
    ]


def test_no_connection_and_a_failed_gate_are_both_recorded(tmp_path):
    site = Site(tmp_path, free_port())
    site.night(1)
    assert site.judge(1).exit_code == 4
    site.night(2, caught=10)
    assert site.judge(2).exit_code == 1
    status = site.status()
    assert (status["status"], status["delivery"]) == ("failed", "pending")
    assert "no connection" in status["problems"][0]
    with mail_server(site.port) as inbox:
        assert site.judge(2).exit_code == 1
    assert len(inbox.messages) == 2


def test_the_others_get_it_once_when_one_recipient_is_refused(site, inbox):
    site.configure(email='alerts_to = ["oncall@example.com"]')
    site.night(1)
    inbox.recipient_replies["b@example.com"] = "550 No such user"
    result = site.judge(1)
    assert (result.exit_code, result.recipients) == (4, {"a@example.com": "sent", "b@example.com": "refused"})
    site.judge(1)
    assert [message.recipients for message in inbox.messages] == [["a@example.com"], ["oncall@example.com"]]
    assert "550 No such user" in text_of(inbox.messages[1])


def test_without_alerts_the_next_email_names_who_refused_however_late_it_is(site, inbox):
    site.configure(gate='metric = "recall"\nmin = 0.6', email='when = "change"')
    for number, caught in enumerate([20, 20, 55], 1):
        inbox.recipient_replies = {"b@example.com": "552 Mailbox full"} if number == 1 else {}
        site.night(number, caught)
        site.judge(number)
    assert "refused the last report for b@example.com" in text_of(inbox.messages[1])


def test_a_421_for_one_recipient_reaches_nobody(site, inbox):
    site.night(1)
    inbox.recipient_replies["b@example.com"] = "421 Closing"
    assert set(site.judge(1).recipients.values()) == {"pending"}
    assert not inbox.messages


def test_a_drop_after_data_is_unknown_and_a_resend_keeps_the_message_id(site, inbox):
    site.night(1)
    inbox.hangs_up = True
    result = site.judge(1)
    assert (result.exit_code, result.delivery, len(inbox.messages)) == (4, "unknown", 1)
    inbox.hangs_up = False
    assert site.judge(1).exit_code == 0
    site.judge(1)
    site.judge(1, resend=True)
    assert len(inbox.messages) == 3
    assert len({message["Message-ID"] for message in inbox.messages}) == 1


@pytest.mark.parametrize("when", ["always", "change", "failure"])
def test_a_failure_that_met_a_full_quota_is_sent_when_mail_works_again(site, inbox, told, when):
    site.configure(gate='metric = "recall"\nmin = 0.6', email=f'when = "{when}"')
    for number, caught in enumerate([55, 20, 20, 20, 20], 1):
        site.night(number, caught)
    told(1)
    inbox.data_reply = "550 5.4.5 Daily user sending limit exceeded"
    assert told(2) + told(3) == []
    inbox.data_reply = None
    late = ["FAILED 03-02", "FAILED 03-03", "FAILED 03-04"]
    assert told(4) == (late[:1] if when == "change" else late)
    assert pdf_of(inbox.messages[0])
    assert told(5) == ["FAILED 03-05"] * (when != "change")


def test_an_email_that_is_itself_refused_goes_as_plain_text(site, inbox, told):
    site.configure(gate='metric = "recall"\nmin = 0.6')
    site.night(1, caught=20)
    site.night(2)
    inbox.refuses = b"fraud-2026-03-01.pdf"
    assert told(1) + told(2) == ["OK 03-02", "FAILED 03-01"]
    assert (pdf_of(inbox.messages[1]), "under its floor" in text_of(inbox.messages[1])) == (None, True)
    assert (told(2), site.result.exit_code) == ([], 0)


@pytest.mark.parametrize(("caught", "copies"), [(55, 2), (20, 4)])
def test_only_bad_news_is_sent_until_it_is_confirmed(site, inbox, caught, copies):
    site.configure(gate='metric = "recall"\nmin = 0.6', email='when = "change"')
    inbox.hangs_up = True
    for number in range(1, 5):
        site.night(number, caught)
        site.judge(number)
    assert len(inbox.messages) == copies


@pytest.mark.parametrize(
    "name",
    ["사기 탐지 model " * 3 + "끝", "a\r\nBcc: x@example.com\n", "=?utf-8?q?a=0ABcc:_1?=", "../../outside"],
)
def test_no_name_or_label_adds_a_header_or_leaves_the_folder(site, inbox, name):
    site.configure(name=name, inputs='positive = "사기"')
    log = binary(55, 5, 10, 900).select(
        **{
            column: binary(55, 5, 10, 900)[column].replace_strict({0: "정상", 1: "사기"})
            for column in ("y_true", "y_pred")
        }
    )
    site.write(1, log.with_columns(model=log["y_true"].str.replace(".+", "x\nBcc: y@example.com")))
    result = site.judge(1)
    (message,) = inbox.messages
    assert message.raw.isascii()
    assert "Bcc" not in message
    assert pdf_of(message).startswith(b"%PDF")
    assert "사기" in text_of(message)
    assert message["Subject"] == result.subject.replace("=?", "= ?")
    assert {str(site.out)} == {path.rpartition("/")[0] for path in result.files}


@pytest.fixture(scope="module")
def report():
    return evaluate(binary(55, 5, 10, 900)).report(title="주간 보고")


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.file = tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(authority.file)
    return authority


def secure_server(authority, security, name="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)

    def authenticator(server, session, envelope, mechanism, given):
        return AuthResult(
            success=(given.login, given.password) == (b"reports", PASSWORD.encode()), handled=False
        )

    if security == "tls":
        return mail_server(ssl_context=context, authenticator=authenticator, auth_require_tls=False)
    return mail_server(
        tls_context=context, require_starttls=True, authenticator=authenticator, auth_required=True
    )


def send(report, inbox, **options):
    defaults = {"to": ["김 팀장 <a@example.com>"], "sender": "reports@example.com", "host": "127.0.0.1"}
    send_report(report, port=inbox.port, **defaults | options)


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_tls_and_login(report, authority, security):
    options = {"security": security, "username": "reports", "password": PASSWORD, "ca_file": authority.file}
    with secure_server(authority, security) as inbox:
        with pytest.raises(DeliveryError, match="rejected the login") as refusal:
            send(report, inbox, **options | {"password": "wrong-horse"})
        with pytest.raises(DeliveryError, match="not trusted"):
            send(report, inbox, **options | {"ca_file": None})
        send(report, inbox, **options)
    assert "horse" not in str(refusal.value)
    (message,) = inbox.messages
    assert message.encrypted
    assert message["Subject"] == f"주간 보고: {report.headline}"
    assert (message["To"], pdf_of(message)) == ("김 팀장 <a@example.com>", report.to_pdf())


def test_a_certificate_for_another_host_is_refused(report, authority):
    with (
        secure_server(authority, "starttls", "other.example") as inbox,
        pytest.raises(DeliveryError, match="not trusted"),
    ):
        send(report, inbox, ca_file=authority.file)


def test_tls_is_never_dropped(report, inbox):
    with pytest.raises(DeliveryError, match="STARTTLS"):
        send(report, inbox)
    assert not inbox.messages


def test_a_job_logs_in_and_keeps_the_password_out_of_its_files(tmp_path, authority, monkeypatch):
    with secure_server(authority, "starttls") as inbox:
        site = Site(tmp_path, inbox.port)
        site.configure(email='username = "reports"\npassword_env = "MAIL_SECRET"\nca_file = "ca.pem"')
        site.file.write_text(site.file.read_text().replace('"none"', '"starttls"'))
        site.night(1)
        with pytest.raises(InputError, match="password_env"):
            site.judge(1)
        monkeypatch.setenv("MAIL_SECRET", PASSWORD)
        assert site.judge(1).delivery == "sent"
    assert not any(PASSWORD.encode() in path.read_bytes() for path in site.out.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"to": "a@example.com; b@example.com"}, "not one email address"),
        ({"to": "Kim, J <a@example.com>"}, "not one email address"),
        ({"sender": "a@example.com\nBcc: b@example.com"}, "not one email address"),
        ({"to": []}, "is empty"),
        ({"host": "mail.invalid", "security": "none", "username": "u", "password": "p"}, "in clear"),
    ],
)
def test_refused_before_any_connection(report, inbox, monkeypatch, options, cause):
    monkeypatch.setattr("socket.create_connection", lambda *_: pytest.fail("connected"))
    with pytest.raises(InputError, match=cause):
        send(report, inbox, **options)


def test_oauth_with_an_expired_token_and_then_a_new_one(tmp_path, authority, monkeypatch):
    with secure_server(authority, "starttls") as inbox:
        site, inbox.token = Site(tmp_path, inbox.port), "ya29.fresh-token"
        site.configure(email='token_env = "MAIL_TOKEN"\nca_file = "ca.pem"')
        site.file.write_text(site.file.read_text().replace('"none"', '"starttls"'))
        site.night(1)
        monkeypatch.setenv("MAIL_TOKEN", "ya29.stale-token")
        result = site.judge(1)
        assert (result.exit_code, result.delivery, inbox.messages) == (4, "pending", [])
        assert "token may have expired" in result.problems[0]
        written = [path.read_bytes() for path in site.out.iterdir()]
        monkeypatch.setenv("MAIL_TOKEN", inbox.token)
        assert site.judge(1).delivery == "sent"
    sent = base64.b64encode(b"user=reports@example.com\x01auth=Bearer ya29")[:-4]
    for content in (*written, inbox.messages[0].raw, *(path.read_bytes() for path in site.out.iterdir())):
        assert b"ya29." not in content
        assert sent not in content


def test_a_plain_private_authority_is_trusted_under_strict_defaults(report, tmp_path, monkeypatch):
    """Python 3.13 has those defaults, and refuses a certificate that names no key of its authority."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=mail")
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.BasicConstraints(True, None), critical=False)
        .sign(key, hashes.SHA256())
    )
    plain = trustme.CA.from_pem(
        certificate.public_bytes(Encoding.PEM),
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    )
    plain.cert_pem.write_to_path(tmp_path / "ca.pem")
    leaf = (
        x509.CertificateBuilder(
            name,
            x509.Name.from_rfc4514_string("CN=leaf"),
            key.public_key(),
            2,
            now - timedelta(1),
            now + timedelta(1),
        )
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    (tmp_path / "leaf.pem").write_bytes(leaf.public_bytes(Encoding.PEM) + plain.private_key_pem.bytes())
    own, usual = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), ssl.create_default_context
    own.load_cert_chain(tmp_path / "leaf.pem")

    def strict(**options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    with mail_server(tls_context=own, require_starttls=True) as inbox:
        monkeypatch.setattr(ssl, "create_default_context", strict)
        send(report, inbox, ca_file=tmp_path / "ca.pem")
    assert inbox.messages[0].encrypted


@pytest.mark.parametrize(
    "subject", ["야간 카드 결제 fraud 탐지 모델의  일일 성능 report " * 3 + "끝", "plain " * 30 + "end"]
)
def test_a_long_subject_arrives_whole_in_short_encoded_words(report, inbox, subject):
    send(
        report,
        inbox,
        security="none",
        subject=subject,
        to=["아주 긴 이름을 가진 사기 탐지 팀의 팀장님 귀하 <a@example.com>"],
    )
    (message,) = inbox.messages
    assert message["Subject"] == subject
    assert max(map(len, re.findall(rb"=\?\S+\?=", message.raw.split(b"\r\n\r\n")[0]))) <= 75


@pytest.mark.parametrize("length", [40, 1800])
def test_only_a_short_token_is_on_the_auth_line(report, monkeypatch, length):
    """RFC 4954, section 4."""
    monkeypatch.setattr("aiosmtpd.smtp.SMTP.line_length_limit", 12288)
    with mail_server(auth_require_tls=False) as inbox:
        inbox.token = "e" * length
        send(report, inbox, security="none", token=inbox.token)
    assert (len(inbox.messages), inbox.auth_line == "XOAUTH2") == (1, length > 512)


def test_a_server_has_five_minutes_for_a_reply_and_ten_for_the_message(report, inbox, monkeypatch):
    """RFC 5321, section 4.5.3.2."""
    waits = {}

    def timed(name, original):
        def command(self, *arguments):
            waits[name] = self.sock.gettimeout()
            return original(self, *arguments)

        return command

    for command in ("rcpt", "data"):
        monkeypatch.setattr(smtplib.SMTP, command, timed(command, getattr(smtplib.SMTP, command)))
    send(report, inbox, security="none")
    assert waits == {"rcpt": 300, "data": 600}
