"""Notifications, to a real web server and a real MQTT broker on loopback."""

import base64
import json
import pickle
import subprocess
import threading
from contextlib import contextmanager
from datetime import datetime

import paho.mqtt.client as mqtt
import pytest
import trustme
from unattended import NOON, camera, visits, webhook

from isoline import InputError, read
from isoline.sinks import Clips, Notify, outbox
from isoline.stages import count_line, count_zone
from support import blank, free_port, listens, running, wait_for

MARKS = count_line("gate", (30, 0), (30, 48)) | count_zone("door", [(0, 0), (25, 0), (25, 48), (0, 48)])


def kinds(messages):
    return [message["kind"] for message in messages]


def test_every_kind_arrives_in_order_with_its_time_and_the_login(tmp_path, no_threads_left):
    with webhook() as server:
        sink = Notify(server.url.replace("//", "//me:p%40ss@") + "/hook?token=t")
        source = camera(30, outages=[(12, 20)]) | visits((2, 3), (11, 11.9)) | MARKS
        stream = source.run(sink, Clips(tmp_path))
    got = [message for message in server.got if message.get("id", 1) == 1]
    assert (
        kinds(got) == ["start", "cross", "enter", "end", "exit", "start", "end", "lost", "back"] and not stream.unsent
    )
    times = [datetime.fromisoformat(message["at"]).timestamp() - NOON for message in got]
    assert (
        times == pytest.approx([message["time"] for message in got])
        and times[0] == 2
        and times[-2:] == [pytest.approx(11.9), 20]
    )
    assert {"name": "gate", "direction": "left", "source": "camera"}.items() <= got[1].items()
    assert got[3]["seconds"] == 1 and got[3]["clips"] == [str(min(tmp_path.glob("*.mp4")))]
    assert (got[0]["_path"], got[0]["_login"]) == ("/hook?token=t", f"Basic {base64.b64encode(b'me:p@ss').decode()}")
    assert pickle.loads(pickle.dumps(sink)).name == f"Notify({server.url.replace('//', '//***@')}/***)"


def test_retries_back_off_and_lose_nothing_and_a_refusal_is_not_retried(caplog, monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_RETRY", 0.05)
    answers = [503, 429, 500, 200, 404, 302]
    with webhook(answer=lambda: answers.pop(0) if answers else 200) as server:
        stream = (blank(300) | visits((1, 2), (6, 7))).run(Notify(f"{server.url}/api/webhook/frontdoor"))
    assert [(m["kind"], m["episode"], m.get("dropped")) for m in server.got] == [("start", 1, None), ("end", 2, 2)]
    assert all(server.tries[n + 1] - server.tries[n] >= 0.05 * 2**n for n in range(3)) and stream.unsent == 2
    assert "it answered 404" in caplog.text and "2 notification(s) dropped" in caplog.text
    assert "frontdoor" not in caplog.text


def test_a_receiver_that_hangs_stalls_nothing_and_the_oldest_are_dropped_and_counted(monkeypatch):
    monkeypatch.setattr(outbox, "MOST_WAITING", 4)
    ended = threading.Event()
    with webhook(answer=lambda: 200 if ended.wait(60) else 500) as server:

        def watch(frame):
            if frame.time == 2:
                wait_for(lambda: server.tries)
            if frame.time > 49.8:
                ended.set()

        stream = (camera(50) | visits(*((at, at + 1) for at in range(1, 50, 5)))).run(Notify(server.url), watch)
    assert [m["episode"] for m in server.got] == [1, 9, 9, 10, 10] and stream.unsent == server.got[-1]["dropped"] == 15


def test_a_dead_receiver_is_named_without_its_secrets(caplog, no_threads_left):
    stream = (camera(5) | visits((1, 2))).run(Notify(f"http://me:s3cret@127.0.0.1:{free_port()}/s3cret?s3cret"))
    assert stream.unsent == 2 and "Connection refused" in caplog.text and "s3cret" not in caplog.text


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1/s3cret",
        "ftp://127.0.0.1/s3cret",
        "http://",
        "http://me:s3cret/x@127.0.0.1/",
        "http://me:123#s3cret@127.0.0.1/",
        "http://127.0.0.1:s3cret",
        "mqtt://me:s3cret@127.0.0.1/a/#",
        "env:NO_SUCH_NAME",
    ],
)
def test_a_bad_address_is_refused_without_showing_it(url):
    with pytest.raises(InputError) as caught:
        Notify(url)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("saved", [b"%s", b"\xef\xbb\xbf# the yard\r\n\r\n '%s' \r\n", "utf-16"])
def test_a_url_comes_from_the_environment_or_a_file_however_it_was_saved(tmp_path, monkeypatch, saved):
    url = "rtsp://me:s3cret#@127.0.0.1:1/stream1"
    (tmp_path / "url").write_bytes(url.encode(saved) if isinstance(saved, str) else saved % url.encode())
    monkeypatch.setenv("YARD", url)
    assert read(f"@{tmp_path}/url").source.endpoint.address == read("env:YARD").source.endpoint.address == url
    (tmp_path / "url").write_text("s3cret")
    with pytest.raises(InputError, match=r"url: it must hold one URL") as caught:
        read(f"@{tmp_path}/url")
    assert "s3cret" not in str(caught.value)


@pytest.fixture
def broker(program, tmp_path):
    """A plain port, one with TLS, and a function that starts mosquitto on them and gives what is published."""
    mosquitto, plain, secure, authority = program("mosquitto"), free_port(), free_port(), trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", tmp_path / "users", "me", "s3/cret"], check=True)
    (tmp_path / "conf").write_text(
        f"user root\npassword_file {tmp_path}/users\nlistener {plain} 127.0.0.1\n"
        f"listener {secure} 127.0.0.1\ncertfile {pem}\nkeyfile {pem}\n"
    )

    @contextmanager
    def start():
        got, ready, client = [], threading.Event(), mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: got.append(json.loads(message.payload) | {"topic": message.topic})
        client.on_subscribe = lambda *_: ready.set()
        client.username_pw_set("me", "s3/cret")
        with running(mosquitto, "-c", tmp_path / "conf", stderr=subprocess.DEVNULL):
            wait_for(lambda: listens(plain) and listens(secure))
            client.connect("127.0.0.1", plain)
            client.subscribe("#", 1)
            client.loop_start()
            assert ready.wait(30)
            try:
                yield got
            finally:
                client.disconnect()
                client.loop_stop()

    return plain, secure, start


def test_mqtt_goes_on_after_the_broker_is_killed(broker, no_threads_left):
    port, _, start = broker
    frames = iter(camera(60) | visits((1, 2), (11, 12)) | Notify(f"mqtt://me:s3%2Fcret@127.0.0.1:{port}/home/yard"))

    def until(time):
        return next(frame for frame in frames if frame.time >= time)

    with start() as got:
        until(10)
        wait_for(lambda: len(got) == 2)
    assert [(message["kind"], message["topic"]) for message in got] == [("start", "home/yard"), ("end", "home/yard")]
    with start() as got:
        stream = until(20).stream
        wait_for(lambda: [(m["kind"], m["episode"]) for m in got][-2:] == [("start", 2), ("end", 2)])
        frames.close()
    assert not stream.unsent


def test_mqtt_checks_the_certificate_and_says_when_the_password_is_wrong(broker, tmp_path, monkeypatch, caplog):
    plain, secure, start = broker

    def unsent(url, said=""):
        source = camera(5) | visits((1, 2))
        return source.run(Notify(url), lambda _: wait_for(lambda: said in caplog.text)).unsent

    with start() as got:
        assert unsent(f"mqtt://me:wr0ng@127.0.0.1:{plain}", "Not authorized") == 2 and "wr0ng" not in caplog.text
        assert unsent(url := f"mqtts://me:s3%2Fcret@127.0.0.1:{secure}", "not trusted") == 2 and not got
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        assert (blank(100) | visits((1, 2))).run(Notify(url)).unsent == 0
        wait_for(lambda: len(got) == 2)
    assert got[0]["topic"] == "isoline" and datetime.fromisoformat(got[0]["at"]).tzinfo
