"""`anr devices`."""

from dataclasses import asdict

from anr.cli import console, options
from anr.live import devices


def command(as_json: options.Json = False) -> None:
    """List the audio devices. `anr live` takes an index or part of a name."""
    listed = devices.listed()
    rows = [("index", "in", "out", "rate", "through", "name"), *map(_row, listed)]
    width = max(len(row[4]) for row in rows)
    lines = [
        f"{index:>5} {inputs:>3} {outputs:>3} {rate:>6}  {api:<{width}}  {name}".replace("\n", " ")
        for index, inputs, outputs, rate, api, name in rows
    ]
    console.show([asdict(device) for device in listed], "\n".join(lines), as_json)


def _row(device: devices.Device) -> tuple[str, ...]:
    sides = ["input"] * device.default_input + ["output"] * device.default_output
    note = f"default {' and '.join(sides)}" if sides else device.description
    name = f"{device.name} ({note})" if note else device.name
    numbers = (device.index, device.inputs, device.outputs, device.sample_rate)
    return (*map(str, numbers), "JACK" if device.on_jack else device.api, name)
