"""`anr models`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from anr import cache
from anr.choices import canonical
from anr.cli import console, options
from anr.errors import Error, ModelError, UsageError
from anr.model import load, registry
from anr.system.files import write_atomically

app = Typer(help="List, fetch and prepare models, and manage the cache.", rich_markup_mode=None)

_NAME_HELP = "A model that `anr models` lists."


@app.callback(invoke_without_command=True)
def _list_by_default(context: Context, as_json: options.Json = False) -> None:
    context.obj = as_json  # --json may come before or after the name of a subcommand.
    if context.invoked_subcommand is None:
        list_models(context)


@app.command("list")
def list_models(context: Context, as_json: options.Json = False) -> None:
    """Show the models that anr knows, and which are on this machine."""
    rows = [_describe(entry) for entry in registry.entries().values()]
    rows.append(
        dict.fromkeys(rows[0])
        | {
            "name": load.SPECTRAL,
            "summary": "A classical denoiser for steady noise that needs no weights",
            "state": "built in",
            "licence": "MIT",
        }
    )
    default, folder = load.model_name(None), cache.directory()
    lines = [f"{row['name']:<16}{row['state']:<16}{row['summary']}" for row in rows]
    lines += ["", f"default: {default}", f"cache:   {folder}"]
    result = {"models": rows, "default": default, "cache": str(folder)}
    console.show(result, "\n".join(lines), as_json or context.obj)


@app.command()
def fetch(
    context: Context,
    names: Annotated[
        list[str] | None, Argument(metavar="NAME", help=f"{_NAME_HELP} [default: dfn3]")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Download models, check their hashes, and print where they are."""
    from anr.model import download

    names = [canonical(name, load.names()) for name in names or [load.DEFAULT]]
    entries = [_entry(name) for name in names if name != load.SPECTRAL]
    for entry in entries:
        download.fetch(entry)
        if not download.stored(entry):
            raise ModelError(f"{entry.name} was downloaded, but could not be saved as {entry.path}")
    if load.SPECTRAL in names:
        console.say(f"{load.SPECTRAL} is built in, and needs no download")
    result = {"models": [_describe(entry) for entry in entries]}
    console.show(result, "\n".join(str(entry.path) for entry in entries), as_json or context.obj)


@app.command()
def where(
    context: Context,
    name: Annotated[str | None, Argument(metavar="NAME", help=_NAME_HELP)] = None,
    as_json: options.Json = False,
) -> None:
    """Print the cache folder, or the place of a model's archive in it."""
    path = cache.directory() if name is None else _entry(name).path
    console.show(
        {"path": str(path), "exists": os.path.exists(path)}, str(path), as_json or context.obj
    )


@app.command()
def build(
    context: Context,
    model: options.Model = None,
    backend: options.Backend = "auto",
    gpu: options.Gpu = 0,
    precision: options.Precision = "fp32",
    streams: Annotated[
        int | None, Option(metavar="N", min=1, help="Also prepare a pool of this capacity.")
    ] = None,
    clips: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Also prepare for this many mono clips at once."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Fill the cache ahead of time. Mono and stereo streams and files then start quickly."""
    import numpy as np

    from anr.host.denoiser import Denoiser
    from anr.host.runner import Runner
    from anr.model.constants import HOP, SAMPLE_RATE

    with Denoiser(model, backend, gpu=gpu, precision=precision) as denoiser:
        for channels in (1, 2):
            silence = np.zeros((HOP, channels), np.float32)
            with denoiser.stream(SAMPLE_RATE, channels) as stream:
                stream.process(silence)
            denoiser.denoise(silence, SAMPLE_RATE)
        if streams:
            denoiser.pool(streams).close()
        if clips:
            runner = Runner(denoiser)
            runner.open_slots(runner.clip_shape(clips)).close()
        result = {"model": denoiser.model, "backend": denoiser.backend, "device": denoiser.device}
    console.show(
        result, "{model} is ready on {backend}: {device}".format_map(result), as_json or context.obj
    )


@app.command()
def pack(
    context: Context,
    output: Annotated[Path, Argument(metavar="FILE", help="The plan file to write.")],
    model: options.Model = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing file.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write a model as a plan file, which loads without ONNX or a cache."""
    if os.path.lexists(output) and not (overwrite and output.is_file()):
        raise Error(f"{output} exists; choose another name, or pass --overwrite to replace a file")
    packed = load.load(model).packed
    try:
        write_atomically(output, packed)
    except OSError as error:
        raise Error(f"cannot write {output}: {error.strerror}") from None
    console.show({"path": str(output), "size": len(packed)}, str(output), as_json or context.obj)


@app.command()
def clean(
    context: Context,
    everything: Annotated[bool, Option("--all", help="Remove downloaded models too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Remove cached plans, engines and kernels. They are made again when needed."""
    # Only files with anr's own names are removed, as ANR_CACHE_DIR may hold other things too.
    paths = cache.entries()
    cache.sweep(cache.directory() / "built")
    for entry in registry.entries().values() if everything else ():
        paths.append(entry.path)
        cache.sweep(entry.path.parent, entry.path.name)
    sizes = [size for path in paths if (size := _remove(path)) is not None]
    files = "1 file" if len(sizes) == 1 else f"{len(sizes)} files"
    text = f"removed {files}, {sum(sizes) / 1e6:.1f} MB, from {cache.directory()}"
    console.show({"files": len(sizes), "bytes": sum(sizes)}, text, as_json or context.obj)


def _remove(path: Path) -> int | None:
    """Remove a file and return its size, or None if there was none."""
    try:
        size = path.lstat().st_size
        path.unlink()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Error(f"cannot remove {path}: {error.strerror}") from None
    return size


def _entry(name: str) -> registry.Entry:
    name = canonical(name, load.names())
    if name == load.SPECTRAL:
        raise UsageError(f"{name} is built in, and has no file")
    if name not in registry.entries():
        raise UsageError(f"unknown model {name!r}; choose from {', '.join(load.names())}")
    return registry.entries()[name]


def _describe(entry: registry.Entry) -> dict[str, object]:
    state = "downloaded" if entry.downloaded else "not downloaded"
    return vars(entry) | {"state": state, "path": str(entry.path)}
