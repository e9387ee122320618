"""What is public is promised for good. public_surface.txt lists it, a line for each thing.

After adding something, rewrite the list with `python -m tests.test_public_surface`. A line that
goes or changes breaks the promise.
"""

import dataclasses
import importlib
import inspect
import re
from pathlib import Path

import typer.main

import anr.cli.app

LISTING = Path(__file__).with_name("public_surface.txt")
MODULES = [
    "anr",
    "anr.integrations.livekit",
    "anr.integrations.pipecat",
    "anr.integrations.ray",
    "anr.serve.client",
]


def arguments(function):
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return re.sub(r" at 0x\w+", "", str(inspect.Signature(bare)))


def python_surface(name, thing):
    if not inspect.isclass(thing):
        yield name + arguments(thing)
        return
    ours = [vars(base) for base in reversed(thing.__mro__) if base.__module__.startswith("anr.")]
    members = {key: value for namespace in ours for key, value in namespace.items()}
    made_by_users = "__init__" in members and thing not in (anr.Stream, anr.Pool, anr.LiveStats)
    yield name + (arguments(thing.__init__) if made_by_users else "")
    if dataclasses.is_dataclass(thing):
        members |= dict.fromkeys(field.name for field in dataclasses.fields(thing))
    for key in sorted(key for key in members if not key.startswith("_")):
        member = getattr(thing, key, None)
        yield f"{name}.{key}" + (arguments(member) if inspect.isroutine(member) else "")


def command_surface(path, command):
    yield path
    for parameter in command.params:
        flags = [*parameter.opts, *parameter.secondary_opts]
        yield from (f"{path} {flag}" for flag in flags if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_surface(f"{path} {name}", inner)


def surface():
    lines = []
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            lines += python_surface(f"{module.__name__}.{name}", getattr(module, name))
    return lines + sorted(command_surface("anr", typer.main.get_command(anr.cli.app.build([]))))


def test_the_public_surface_is_the_listed_one():
    assert surface() == LISTING.read_text().splitlines()


if __name__ == "__main__":
    LISTING.write_text("\n".join(surface()) + "\n")
