"""Tokens, origins, TLS, and the options that the command refuses."""

import json
import socket as sockets

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from anr.serve.client import RemoteStream, ServerError
from anr.serve.settings import Access
from tests.support.command import run_anr
from tests.support.server import PATIENCE, serving, serving_tls

TOKEN = "s3cret-t0ken"


@pytest.fixture(scope="module")
def guarded():
    arguments = ("--model", "spectral", "--allow-origin", "https://app.example")
    with serving(*arguments, env={"ANR_SERVE_TOKEN": TOKEN, "ANR_VERBOSE": "1"}) as endpoint:
        yield endpoint


def status_of(server, socket_options=None, **query):
    try:
        with server.socket(socket_options, **query):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


@pytest.mark.parametrize("wrong", ["", TOKEN[:-1], TOKEN + "x", "sécret"])
def test_only_the_token_lets_a_client_in(guarded, wrong):
    assert status_of(guarded, token=wrong) == 401
    assert status_of(guarded, token=TOKEN) == 101


def test_metrics_need_the_token_and_health_does_not(guarded):
    assert guarded.get("/healthz")[0] == 200
    assert guarded.get("/metrics")[0] == 401
    assert guarded.get("/metrics", Authorization="Bearer \xff")[0] == 401
    assert guarded.get("/metrics", Authorization=f"Bearer {TOKEN}")[0] == 200


def test_the_client_sends_the_token_and_reports_a_refusal(guarded):
    RemoteStream(guarded.url, token=TOKEN).close()
    with pytest.raises(ServerError, match="401: the token is missing or wrong"):
        RemoteStream(guarded.url, token="other")


def test_the_token_is_not_logged_even_from_a_malformed_request(guarded):
    for request in (f"GET /?token={TOKEN} HTTP/9\x00", f"GET / HTTP/1.1\r\nBearer {TOKEN}"):
        with sockets.create_connection(("127.0.0.1", guarded.port), PATIENCE) as socket:
            socket.sendall(f"{request}\r\n\r\n".encode())
            assert b" 400 " in socket.recv(4096)
    assert status_of(guarded, token=TOKEN, rate=1) == 400
    assert TOKEN not in guarded.log()


@pytest.mark.parametrize(
    ("origin", "status"),
    [("https://app.example", 101), ("https://app.example.evil.test", 403), ("null", 403)],
)
def test_pages_need_a_listed_origin(guarded, origin, status):
    assert status_of(guarded, {"origin": origin}, token=TOKEN) == status


@pytest.mark.parametrize(
    ("origin", "host", "accepted"),
    [
        ("http://127.0.0.1:8765", "127.0.0.1:8765", True),
        ("http://127.0.0.1:3000", "127.0.0.1:8765", False),
        ("http://rebound.test:8765", "rebound.test:8765", False),
        ("http://[", "127.0.0.1:8765", False),
    ],
)
def test_with_no_token_only_the_servers_own_loopback_origin_passes(origin, host, accepted):
    assert Access().accepts_origin(origin, host) == accepted


def test_tls(tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\n")
    audio = np.arange(3000, dtype=np.int16)
    with serving_tls(tmp_path, "--model", "spectral", "--token-file", "token") as server:
        with pytest.raises(ServerError, match="certificate"):
            RemoteStream(server.url, token=TOKEN)
        with pytest.raises(ServerError):
            RemoteStream(server.url.replace("wss:", "ws:"), token=TOKEN)
        with RemoteStream(server.url, atten_limit_db=0, token=TOKEN, ssl=server.tls) as remote:
            np.testing.assert_array_equal(remote.flush(audio)[remote.latency :], audio)


def test_tls_sends_no_tickets_to_race_with_a_request(tmp_path):
    with serving_tls(tmp_path, "--model", "spectral") as server, server.bare_socket() as socket:
        socket.sendall(b"GET /metrics HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        assert socket.recv(100).startswith(b"HTTP/1.1 200")  # Any ticket comes before the reply.
        assert socket.version() == "TLSv1.3"
        assert not socket.session.has_ticket


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("--host", "0.0.0.0", "--tls-cert", "so-it-never-listens.pem"), "needs a token"),
        (("--token", ""), "the token must be"),
        (("--tls-cert", "missing.pem"), "cannot load the TLS certificate"),
        (("--max-queued", "nan"), "--max-queued must be"),
        (("--drain-timeout", "nan"), "--drain-timeout must be"),
        (("--log-format", "xml"), "--log-format must be"),
        (("--gpu", "first"), "--gpu takes indices"),
        (("--gpu", "0", "--backend", "cpu"), "uses no GPU"),
    ],
)
def test_bad_options_are_refused(arguments, reason):
    result = run_anr("serve", "--port", 0, *arguments, env={"ANR_SERVE_TOKEN": None})
    assert result.returncode == 2
    assert reason in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [(("--token", ""), 2, "the token must be"), (("--model", "./none"), 1, "no model")],
)
def test_a_json_log_has_the_error_that_ends_the_server(arguments, status, reason):
    result = run_anr("serve", "--port", 0, "--log-format", "json", *arguments)
    (line,) = map(json.loads, result.stderr.splitlines())
    assert (result.returncode, line["level"]) == (status, "error")
    assert reason in line["message"]


def test_a_port_in_use_is_named(guarded):
    result = run_anr("serve", "--port", guarded.port)
    assert result.returncode == 1
    assert f"port {guarded.port}: it is in use" in result.stderr
