"""`anr serve`: denoise calls over WebSocket."""

import importlib.util
import logging
import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option
from typer.core import TyperCommand

from anr.cli import options, serve_log
from anr.errors import Error, UsageError
from anr.extras import install_command
from anr.processing.options import whole_number
from anr.serve import call_log
from anr.serve.protocol import DEFAULT_PORT, PATH
from anr.serve.settings import MAX_WORKERS, Access, Limits
from anr.system.machine import IS_LINUX, usable_cores

log = logging.getLogger(__name__)

_MAX_DEFAULT_WORKERS = 16
_PREFIX = "ANR_SERVE_"
_OF_KUBERNETES = re.compile(_PREFIX + r"(\w+_)?(SERVICE_(HOST|PORT)\w*|PORT(_\d+_\w+)?)")
"""It sets these for each service whose name starts with anr-serve."""


class Command(TyperCommand):
    """Gives each flag a variable: ANR_SERVE_MAX_STREAMS stands for --max-streams."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        for flag in self.params:
            flag.envvar = f"{_PREFIX}{flag.name}".upper()

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Kubernetes sets this for a service named anr-serve, to say where that service is.
        if os.environ.get("ANR_SERVE_PORT", "").startswith("tcp://"):
            del os.environ["ANR_SERVE_PORT"]
        return super().parse_args(ctx, args)


def command(
    context: Context,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 takes any free port.")] = DEFAULT_PORT,
    model: options.Model = None,
    backend: options.Backend = "auto",
    gpu: Annotated[
        str | None,
        Option(metavar="0,1|all", help="The GPUs to use. [default: the first, if it works]"),
    ] = None,
    precision: options.Precision = "fp32",
    threads: Annotated[
        int | None,
        Option(metavar="N", help="CPU threads for the model. [default: those the workers leave]"),
    ] = None,
    workers: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Processes that hold the connections. "
            "[default: 5/8 of the cores with a GPU, up to 16; else 1/8]",
        ),
    ] = None,
    token: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            help="What clients must present. Other users can see a command line, "
            "so prefer the variable or --token-file.",
        ),
    ] = None,
    token_file: Annotated[
        Path | None, Option(metavar="PATH", help="A file that holds the token.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="Let in pages from this origin, or * for any. Repeatable."),
    ] = None,
    tls_cert: Annotated[
        str | None, Option(metavar="PATH", help="Serve TLS with this PEM certificate chain.")
    ] = None,
    tls_key: Annotated[
        str | None, Option(metavar="PATH", help="Its key, unless the same file holds it.")
    ] = None,
    max_streams: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The most streams at once; each channel is one. "
            "[default: 4096 a GPU, or 512 on the CPU]",
        ),
    ] = None,
    max_message_bytes: Annotated[
        int, Option(metavar="N", help="The largest message.")
    ] = Limits.max_message_bytes,
    max_queued: Annotated[
        float, Option(metavar="SECONDS", help="The most audio a client may have waiting or unread.")
    ] = Limits.max_queued_seconds,
    idle_timeout: Annotated[
        float, Option(metavar="SECONDS", help="End a connection that sends nothing for this long.")
    ] = Limits.idle_timeout_seconds,
    drain_timeout: Annotated[
        float, Option(metavar="SECONDS", help="How long calls may go on after SIGTERM.")
    ] = 5.0,
    log_format: Annotated[
        str, Option(metavar="text|json", parser=str.lower, help="How lines are logged, on stderr.")
    ] = "text",
) -> None:
    """Denoise calls over WebSocket, many at once.

    Each flag can come from the environment: ANR_SERVE_MAX_STREAMS=100 is --max-streams 100.
    """
    if not IS_LINUX:
        raise Error("the server runs only on Linux; its client, anr.serve.client, runs anywhere")
    context.with_resource(serve_log.logging_as(log_format))
    if not all(map(importlib.util.find_spec, ("aiohttp", "prometheus_client", "uvloop"))):
        raise Error(f"the server needs more packages: {install_command('serve')}")
    from anr.serve.devices import open_pools
    from anr.serve.listener import listen, url_of
    from anr.serve.server import Server

    limits = Limits(max_message_bytes, max_queued, idle_timeout)
    if not drain_timeout >= 0:
        raise UsageError(f"--drain-timeout must be 0 seconds or more, not {drain_timeout:g}")
    if _is_typed(context, "token") and not _is_typed(context, "token_file"):
        token_file = None
    origins = [each for text in allow_origin or () for each in re.split(r",\s*", text.rstrip(","))]
    access = Access(_read_token(token_file) if token_file else token, origins, tls_cert, tls_key)
    if workers is not None:
        whole_number("--workers", workers, 1, MAX_WORKERS)
    cores = usable_cores()
    workers_on_cpu = workers or max(1, cores // 8)
    threads = max(1, cores - workers_on_cpu) if threads is None else threads
    with listen(host, port, access) as listener:
        _warn_of_unknown_variables(context)
        pools = open_pools(model, backend, gpu, precision, threads, max_streams)
        workers_on_gpu = workers or min(max(1, cores * 5 // 8), _MAX_DEFAULT_WORKERS)
        server = Server(
            listener,
            pools,
            access,
            limits,
            workers=workers_on_gpu if pools[-1].spare else workers_on_cpu,
            max_streams=max_streams,
            drain_seconds=drain_timeout,
        )
        for pool in pools:
            role = "a spare for" if pool.spare else "up to"
            streams = pool.slots.shape.capacity
            call_log.log.info("%s: %s %d streams; %s", pool.name, role, streams, pool.description)
        url = url_of(listener, access)
        server.run_until_signalled(lambda: print(f"listening on {url}{PATH}", flush=True))


def _warn_of_unknown_variables(context: Context) -> None:
    """A misspelt one would leave the server without a limit, or without TLS, and say nothing."""
    known = [str(flag.envvar) for flag in context.command.params]
    for name in sorted(os.environ.keys() - known):
        if name.startswith(_PREFIX) and not _OF_KUBERNETES.fullmatch(name):
            (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
            log.warning("%s stands for no flag, and is ignored; did you mean %s?", name, nearest)


def _is_typed(context: Context, name: str) -> bool:
    """A flag on the command line wins over a variable, also over that of another flag."""
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _read_token(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(4096).strip()
    except OSError as error:
        raise UsageError(f"cannot read the token from {path}: {error.strerror}") from None
