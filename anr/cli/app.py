"""Gathers the subcommands. Each is a module here that has a `command` function or an `app`."""

import importlib
import sys

import typer

import anr
from anr.cli import console

COMMANDS = (
    "denoise",
    "serve",
    "live",
    "service",
    "control",
    "devices",
    "demo",
    "doctor",
    "models",
    "plugins",
    "bench",
    "eval",
)


def run(app: typer.Typer) -> None:
    console.show_log()
    try:
        with console.delivering_results():
            app(prog_name="anr", windows_expand_args=False)
    except anr.Error as error:
        console.error(str(error))
        sys.exit(console.exit_status(error))


def build(first_argument: list[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    # Only the command that is asked for is imported; start-up is most of the time of a short job.
    for name in [name for name in COMMANDS if name in first_argument] or COMMANDS:
        module = importlib.import_module(f"anr.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name, cls=getattr(module, "Command", None))(module.command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"anr {anr.__version__}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Remove noise from speech: files, a live microphone, or calls."""
