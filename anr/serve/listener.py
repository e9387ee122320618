"""The listening socket."""

import errno
import ipaddress
import resource
import socket
from contextlib import suppress

from anr.errors import Error, UsageError
from anr.processing.options import whole_number
from anr.serve.settings import Access, is_loopback

_BACKLOG = 4096


def listen(host: str, port: int, access: Access) -> socket.socket:
    """Port 0 takes any that is free."""
    whole_number("--port", port, 0, 65535)
    if access.token is None and not is_loopback(host):
        raise UsageError(
            f"listening on {host!r} would let other machines in, so it needs a token: "
            "set ANR_SERVE_TOKEN or give --token-file"
        )
    access.tls_context()
    try:
        family = socket.AF_INET6 if ipaddress.ip_address(host).version == 6 else socket.AF_INET
    except ValueError:
        family = socket.AF_INET
    address = ("127.0.0.1" if host == "localhost" else host, port)
    try:
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
        problem = "it is in use; choose another with --port" if in_use else error
        raise Error(f"cannot listen on {host} port {port}: {problem}") from None
    listener.setblocking(False)
    return listener


def url_of(listener: socket.socket, access: Access) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'wss' if access.tls_cert else 'ws'}://{f'[{host}]' if ':' in host else host}:{port}"


def allow_many_sockets() -> None:
    """The usual limit of 1024 open files is one that a process may lift itself."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
