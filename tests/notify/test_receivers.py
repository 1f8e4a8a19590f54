"""Receivers' settings, and `--test`, which needs no Kafka."""

import asyncio
import json
import os
import re
import ssl
import subprocess
import threading

import pytest
import trustme
from standardwebhooks import Webhook

from hullwatch_worker.common import settings
from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.notify import sender
from hullwatch_worker.notify.messages import trial
from hullwatch_worker.notify.receivers import receivers_of
from hullwatch_worker.notify.service import try_out
from tests.notify.receiver import SECRET, TOKEN, Hooks, receiver
from tests.notify.test_messages import PAGE
from tests.stack import HULLWATCH

URL = f"http://127.0.0.1/{TOKEN}"
NAMED = '[[receivers]]\nname = "a"\n'
SLACK = f'{NAMED}url = "{URL}"\nformat = "slack"\n'


def read(tmp_path, text):
    (tmp_path / "a.toml").write_text(text)
    return receivers_of(settings.load(tmp_path / "a.toml"))


def test_the_manuals_file_gives_its_receivers(tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_URL", f"{URL}\n")
    monkeypatch.setenv("DESK_SECRET", f"{SECRET}\n")
    desk, chat = read(tmp_path, re.search(r"(?s)```toml\n(.*?)```", PAGE.read_text())[1])
    assert (desk.key, desk.level, desk.cooldown) == (
        b"thirty-two bytes of signing key!",
        "routine",
        0,
    )
    assert (str(chat.url), chat.level, chat.cooldown) == (URL, "warning", 7200)
    assert TOKEN not in repr(chat)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "nobody to notify"),
        (f'{NAMED}url = "{URL}"', "a secret to sign with"),
        (f'{SLACK}secret = "{TOKEN * 4}"', "base 64"),
        (f'{SLACK}secret = "whsec_c2hvcnQ="', "24 or more bytes"),
        (f'{NAMED}url = "127.0.0.1/{TOKEN}"', "valid http"),
        (f'{NAMED}url = "http://127.0.0.1:{TOKEN}/"', "valid http"),
        (f'{NAMED}url_variable = "{URL}"', "a variable that is set"),
        (f'{SLACK}url_variable = "HOME"', "not both"),
        (f'[[receivers]]\nname = "{URL}"', "name must be"),
        (SLACK * 2, "two receivers are called a"),
        (f"{SLACK}cooldown = -1", r"receivers\[0\].cooldown"),
        (f"{SLACK}max_per_hour = -1", r"receivers\[0\].max_per_hour"),
        (f'{SLACK}page_url = "example.com"', "a page_url that is a valid"),
        (f'{SLACK}page_url = "http://127.0.0.1/#token={TOKEN}"', "page_url may have no"),
        (f'{SLACK}page_url = "http://me:{TOKEN}@127.0.0.1/"', "page_url may have no"),
        (f'{SLACK}kinds = ["shifts"]', r"'shifts'.*receivers\[0\].kinds"),
        (f"{SLACK}kinds = []", r"receivers\[0\].kinds"),
        (f"{SLACK}cooldwn = 1", "cooldwn"),
    ],
)
def test_a_bad_receiver_is_explained_without_its_secrets(tmp_path, text, complaint):
    with pytest.raises(UsageError, match=complaint) as caught:
        read(tmp_path, text)
    assert TOKEN not in str(caught.value)


def test_kinds_in_a_variable_are_separated_by_commas_and_a_table_beats_them(tmp_path, monkeypatch):
    assert read(tmp_path, SLACK)[0].kinds is None
    monkeypatch.setenv("HULLWATCH_NOTIFY_KINDS", "escape, shift")
    assert read(tmp_path, SLACK)[0].kinds == ("escape", "shift")
    assert read(tmp_path, f'{SLACK}kinds = ["move"]')[0].kinds == ("move",)


def test_quick_receivers_with_different_urls_do_not_share_their_progress():
    def name(url):
        return receivers_of(settings.Settings(notify_url=url, notify_secret=SECRET))[0].name

    assert name(URL) == name(URL) != name(f"{URL}2")


def test_a_receiver_that_never_answers_times_out(hooks, monkeypatch, capsys):
    monkeypatch.setattr(sender, "TIMEOUT", 0.2)
    hooks.answers["hung"] = lambda _: threading.Event().wait()
    chosen = settings.Settings(notify_url=hooks.url("hung"), notify_secret=SECRET)
    with pytest.raises(HullwatchError):
        asyncio.run(try_out(chosen, receivers_of(chosen)))
    assert "no answer in 0.2 s" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("reply", "result"),
    [(b"ok", "delivered"), (b'{"ok":true}', "delivered"), (b'{"ok":false,"error":"x"}', "failed")],
)
def test_slack_has_not_taken_a_message_if_it_says_so_under_a_200(hooks, reply, result):
    async def post(chat):
        async with sender.Sender(chat) as one:
            return await one.post(trial(chat, "ns"))

    hooks.answers["chat"] = lambda _: (200, {}, reply)
    assert asyncio.run(post(receiver(url=hooks.url("chat"), format="slack"))).result == result


def test_a_trial_goes_only_to_a_receiver_whose_certificate_is_trusted(tmp_path):
    def run(**env):
        command = [*HULLWATCH, "notify", "--test", "--url", hooks.url("ops"), "--name", "ops"]
        env = os.environ | env | {"HULLWATCH_NOTIFY_SECRET": SECRET}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Hooks(tls) as hooks:
        refused, trusted = run(), run(SSL_CERT_FILE=str(tmp_path / "ca.pem"))
    assert refused.returncode == 1
    assert "ops: not delivered: its TLS certificate is not trusted" in refused.stderr
    assert (trusted.returncode, trusted.stderr) == (0, "hullwatch: ops: delivered: HTTP 204\n")
    (request,) = hooks.requests["ops"]
    assert Webhook(SECRET).verify(request.body, request.headers) == json.loads(request.body)
    assert json.loads(request.body)["type"] == "test"
