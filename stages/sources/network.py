"""URLs, and whether their servers can be trusted."""

import base64
import socket
import ssl
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from functools import partial
from http.client import HTTPException, HTTPResponse
from typing import IO
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

import av
from av.container import InputContainer

from isoline.pipeline.secrets import masked
from isoline.stages.sources.decoding import open_container
from isoline.stages.sources.endpoints import PROBE_MICROSECONDS, Endpoint

TLS_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}
# FFmpeg fetches the parts of these without the TLS options that it was given, so we fetch them for it.
PLAYLISTS = {"hls", "dash"}
DIAGNOSIS_SECONDS = 3.0


class _Part:
    """A playlist or a segment, as a file for FFmpeg."""

    def __init__(self, response: HTTPResponse) -> None:
        self._response, self.close = response, response.close

    def read(self, size: int) -> bytes:
        try:
            return self._response.read1(size)
        except HTTPException:
            raise OSError("a part of the playlist was cut off") from None


class _Fetcher(urllib.request.HTTPRedirectHandler):
    """Opens the parts of one playlist. Only HTTP: a playlist from elsewhere may not name a local file."""

    def __init__(self, address: str, context: ssl.SSLContext, timeout: float) -> None:
        self._timeout, self._home = timeout, urlsplit(address)
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(self)
        for handler in (
            urllib.request.ProxyHandler(),
            urllib.request.HTTPHandler(),
            urllib.request.HTTPSHandler(context=context),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPErrorProcessor(),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.UnknownHandler(),
        ):
            self._opener.add_handler(handler)

    def _request(self, address: str) -> urllib.request.Request:
        url, home = urlsplit(address), self._home
        request = urllib.request.Request(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl())
        login = home if (url.scheme, url.hostname, url.port) == (home.scheme, home.hostname, home.port) else url
        if login.username is not None:
            secret = unquote(f"{login.username}:{login.password or ''}").encode()
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(secret).decode()}")
        return request

    def redirect_request(
        self, req: urllib.request.Request, fp: IO[bytes], code: int, msg: str, headers: Message, newurl: str
    ) -> urllib.request.Request:
        return self._request(newurl)

    def response(self, address: str, headers: dict[str, str]) -> HTTPResponse:
        try:
            request = self._request(address)
            request.headers.update(headers)
            response: HTTPResponse = self._opener.open(request, timeout=self._timeout)
        except (HTTPException, ValueError):  # their text may quote the address
            raise OSError("a part of the playlist cannot be fetched") from None
        return response

    def __call__(self, address: str, flags: int, options: dict[str, str]) -> _Part:
        start, end = int(options.get("offset", 0)), int(options.get("end_offset", 0))
        return _Part(
            self.response(address, {"Range": f"bytes={start}-{end - 1 if end else ''}"} if start or end else {})
        )


@dataclass
class Url(Endpoint):
    address: str = field(repr=False)
    insecure: bool = False

    def __post_init__(self) -> None:
        self.name = masked(self.address)
        self.live = True if self.address.lower().startswith(("rtsp", "rtp", "rtmp", "udp", "srt")) else None

    def _context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if self.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def open(self, timeout: float) -> InputContainer:
        opened = partial(open_container, timeout=(timeout, timeout))
        probing = {"analyzeduration": PROBE_MICROSECONDS}
        # UDP loses packets whenever this process is busy, and does not pass firewalls.
        options = probing | {"rtsp_transport": "tcp", "tls_verify": str(int(not self.insecure))}
        # FFmpeg's own idea of where certificates are is that of the machine that built it.
        if trusted := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = trusted
        if not self.address.lower().startswith("http"):
            return opened(self.address, options)
        with suppress(av.ArgumentError):  # which is how a format that is not on the list fails
            return opened(self.address, options | {"format_whitelist": ",".join(av.formats_available - PLAYLISTS)})
        fetch = _Fetcher(self.address, self._context(), timeout)
        with fetch.response(self.address, {}) as response:
            moved_to = response.url  # its parts are named relative to that
        return opened(moved_to, probing | {"http_persistent": "0", "http_multiple": "0"}, io_open=fetch)

    def _handshake_error(self) -> OSError | None:
        """FFmpeg gives only an I/O error for a certificate that it refuses, so shake hands again to learn why."""
        try:
            url = urlsplit(self.address)
            if url.scheme in TLS_PORTS and url.hostname:
                place = url.hostname, url.port or TLS_PORTS[url.scheme]
                with socket.create_connection(place, DIAGNOSIS_SECONDS) as plain:
                    self._context().wrap_socket(plain, server_hostname=url.hostname).close()
        except OSError as error:
            return error
        except ValueError:
            pass
        return None

    def explain(self, error: av.FFmpegError | OSError) -> str:
        if isinstance(error, HTTPError):
            return f"the server answered {error.code}"
        if isinstance(error, URLError) and isinstance(error.reason, OSError):
            error = error.reason
        cause = self._handshake_error() if isinstance(error, av.OSError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"the server's certificate is not trusted ({cause.verify_message}). "
                "Name its authority's file in SSL_CERT_FILE, or accept any with --insecure"
            )
        return super().explain(error)
