"""Real TLS servers on loopback."""

import base64
import ssl
import threading
from contextlib import ExitStack, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from isoline import InputError, read
from support import WALK, encode, free_port, isoline, listens, publishing, running, wait_for

HOME, STRANGER = trustme.CA(), trustme.CA()


class Site(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        if self.path == "/old/moved.m3u8":
            self.send_response(302)
            self.send_header("Location", "/list.m3u8")
            return self.end_headers()
        return super().do_GET()


class Server(ThreadingHTTPServer):
    def finish_request(self, request, address):
        with suppress(OSError), self.context.wrap_socket(request, server_side=True) as secure:
            super().finish_request(secure, address)
            secure.unwrap()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts a server of tmp_path, which holds clip.ts. Only HOME is trusted."""
    encode(tmp_path / "clip.ts", WALK[:20])
    HOME.cert_pem.write_to_path(tmp_path / "home.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "home.pem"))
    monkeypatch.setenv("no_proxy", "*")

    def start(authority, name="127.0.0.1"):
        server = stack.enter_context(Server(("127.0.0.1", 0), partial(Site, directory=tmp_path)))
        server.context, server.logins = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
        authority.issue_cert(name).configure_cert(server.context)
        server.url = f"https://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


def count(url, **options):
    return len(list(read(url, **options)))


def playlist(folder, segment):
    (folder / "list.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.8,\n{segment}\n#EXT-X-ENDLIST\n")


def test_a_trusted_server_is_read(serve):
    assert count(f"{serve(HOME).url}/clip.ts") == 20


@pytest.mark.parametrize("signed", [(STRANGER, "127.0.0.1"), (HOME, "elsewhere.test")], ids=["authority", "name"])
def test_a_bad_certificate_is_blamed_unless_insecure(serve, signed):
    url = f"{serve(*signed).url}/clip.ts"
    with pytest.raises(InputError, match=r"certificate.*--insecure"):
        count(url)
    assert count(url, insecure=True) == 20 and isoline("track", url, "--insecure").returncode == 0


def test_a_playlists_segments_are_checked_too(serve, tmp_path):
    url = f"{serve(HOME).url}/list.m3u8"
    playlist(tmp_path, f"{serve(STRANGER).url}/clip.ts")
    with pytest.raises(InputError, match="certificate"):
        count(url)
    assert count(url, insecure=True) == 20


def test_a_playlist_may_move_and_its_password_stays_with_its_server(serve, tmp_path):
    home, other = serve(HOME), serve(HOME)
    url = home.url.replace("//", "//me:p%40ss@")
    playlist(tmp_path, "clip.ts")
    assert count(f"{url}/old/moved.m3u8") == 20
    assert home.logins[-1] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    playlist(tmp_path, f"{other.url}/clip.ts")
    assert count(f"{url}/list.m3u8") == 20 and other.logins == [None]


def test_a_playlist_cannot_read_local_files(serve, tmp_path):
    playlist(tmp_path, (tmp_path / "clip.ts").as_uri())
    with pytest.raises(InputError):
        count(f"{serve(HOME).url}/list.m3u8")


def test_rtsps(serve, program, tmp_path, monkeypatch):
    plain, secure, log = free_port(), free_port(), tmp_path / "log.txt"
    HOME.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    (tmp_path / "mediamtx.yml").write_text(
        f"rtspAddress: 127.0.0.1:{plain}\nrtspsAddress: 127.0.0.1:{secure}\nrtspTransports: [tcp]\n"
        "rtspEncryption: optional\nrtspServerKey: server.pem\nrtspServerCert: server.pem\npaths: {cam: {}}\n"
        + "".join(f"{name}: false\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    )
    url = f"rtsps://127.0.0.1:{secure}/cam"
    with log.open("w") as out, running(program("mediamtx"), "mediamtx.yml", stdout=out, cwd=tmp_path):
        wait_for(lambda: listens(plain))
        with publishing(plain, "cam"):
            wait_for(lambda: "is publishing" in log.read_text())
            assert count(url, end=0.3) > 0
            STRANGER.cert_pem.write_to_path(tmp_path / "home.pem")
            with pytest.raises(InputError, match="certificate"):
                count(url, end=0.3)
            assert count(url, end=0.3, insecure=True) > 0
