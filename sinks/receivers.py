"""Where notifications go: a webhook, or an MQTT broker."""

import base64
import ssl
import threading
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import SplitResult, quote, unquote, urlsplit

from isoline.pipeline import InputError
from isoline.pipeline.errors import require
from isoline.pipeline.secrets import only_host

PATIENCE = 10.0  # seconds for an answer
TOPIC = "isoline"
PORTS = {"http": 80, "https": 443, "mqtt": 1883, "mqtts": 8883}
PASSING = 408, 425, 429  # the answers under 500 that may be otherwise next time


class Undelivered(Exception):
    """Its text is safe to show. `status` is the server's answer, if there was one."""

    def __init__(self, reason: str, status: int = 0) -> None:
        super().__init__(reason)
        self.answered, self.final = bool(status), 0 < status < 500 and status not in PASSING


def _reason(error: object) -> str:
    """Never an exception's whole text, which may quote the URL."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); name its authority's file in SSL_CERT_FILE"
    return "timed out" if isinstance(error, TimeoutError) else getattr(error, "strerror", None) or "no proper answer"


def parse(url: str) -> SplitResult:
    """Check an address."""
    scheme, marked, _ = url.strip().partition("://")
    require(
        bool(marked) and scheme.lower() in PORTS, "notify is a URL that starts http://, https://, mqtt:// or mqtts://"
    )
    try:
        parts = urlsplit(url.strip())
        # A password that holds / ? or # would otherwise be taken for the host, and looked up.
        unclear = "@" in parts.fragment or (":" in parts.netloc and "@" not in parts.netloc and "@" in parts.path)
        if unclear or parts.port == 0 or not (parts.hostname or "").encode("idna") or " " in parts.hostname:  # type: ignore[operator]
            raise ValueError
    except ValueError:
        advice = "in a password, write / ? # [ ] as %2F %3F %23 %5B %5D"
        raise InputError(f"notify's URL has no clear host and port; {advice}") from None
    if parts.scheme.startswith("mqtt"):
        wild = any(sign in unquote(parts.path) for sign in "+#\0") or "#" in url
        require(not wild, f"{only_host(url)}: a topic to send to has no + or #")
        require(find_spec("paho") is not None, "MQTT needs the mqtt extra: pip install '.[mqtt]' in isoline's folder")
    return parts


class _Stay(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        """A redirected POST would arrive as a GET, without its message."""


class Webhook:
    def __init__(self, url: SplitResult) -> None:
        address = url._replace(netloc=url.netloc.rpartition("@")[2], fragment="")
        path, query = (quote(part, "/%:@!$&'()*+,;=?") for part in (url.path, url.query))
        self._address = address._replace(path=path, query=query).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "isoline"}
        if url.username is not None:
            login = unquote(f"{url.username}:{url.password or ''}").encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self._opener = urllib.request.build_opener(_Stay)

    def send(self, message: bytes) -> None:
        try:
            self._opener.open(urllib.request.Request(self._address, message, self._headers), timeout=PATIENCE).close()
        except HTTPError as error:
            error.close()
            raise Undelivered(f"it answered {error.code}", error.code) from None
        except (OSError, HTTPException, ValueError) as error:
            raise Undelivered(_reason(error.reason if isinstance(error, URLError) else error)) from None

    def ready(self) -> None:
        pass

    def close(self) -> None:
        pass


class Broker:
    """Publishes at least once. A failed connection is dropped whole, so that only our queue holds messages."""

    def __init__(self, url: SplitResult) -> None:
        self._url, self._topic = url, unquote(url.path).strip("/") or TOPIC
        self._client: Any = None

    def _connect(self) -> None:
        mqtt, url, answered, answers = import_module("paho.mqtt.client"), self._url, threading.Event(), list[Any]()

        def on_answer(_client: Any, _data: Any, _flags: Any, answer: Any, _properties: Any) -> None:
            answers.append(answer)
            answered.set()

        self._client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.on_connect = client.on_disconnect = on_answer
        if url.username is not None:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        if url.scheme == "mqtts":
            client.tls_set_context(ssl.create_default_context())
        client.connect(url.hostname, url.port or PORTS[url.scheme])
        client.loop_start()
        if not answered.wait(PATIENCE):
            raise TimeoutError
        if answers[0].is_failure:
            raise Undelivered(f"the broker refused the connection ({answers[0]})")

    def ready(self) -> None:
        if not (self._client and self._client.is_connected()):
            self.close()
            try:
                self._connect()
            except (OSError, ValueError) as error:
                raise Undelivered(_reason(error)) from None

    def send(self, message: bytes) -> None:
        self.ready()
        with suppress(RuntimeError, ValueError):  # the connection has just gone
            sent = self._client.publish(self._topic, message, qos=1)
            sent.wait_for_publish(PATIENCE)
            if sent.is_published():
                return
        self.close()
        raise Undelivered("the broker did not take it")

    def close(self) -> None:
        if client := self._client:
            self._client = None
            client.disconnect()
            client.loop_stop()
