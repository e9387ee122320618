"""The models that anr knows by name, from models/registry.toml, and their place in the cache."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from anr import cache


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    address: str
    size: int
    sha256: str
    licence: str
    framing: Mapping[str, object] = field(default_factory=dict)
    """Only a streaming ONNX model has one. The keys are those of `anr.model.framing`."""

    @property
    def file_name(self) -> str:
        return self.address.rpartition("/")[2]

    @property
    def path(self) -> Path:
        """Where the archive lives once it is downloaded."""
        return cache.directory() / "models" / self.file_name

    @property
    def downloaded(self) -> bool:
        """Whether a file of the right size is in place. Its contents are checked when read."""
        try:
            return self.path.stat().st_size == self.size
        except OSError:
            return False

    def matches(self, archive: bytes) -> bool:
        return len(archive) == self.size and hashlib.sha256(archive).hexdigest() == self.sha256


@functools.cache
def entries() -> Mapping[str, Entry]:
    import tomllib

    package = Path(__file__).parents[1]
    # A wheel carries the folder inside the package; a checkout has it beside the package.
    folder = package / "models" if (package / "models").is_dir() else package.parent / "models"
    table = tomllib.loads((folder / "registry.toml").read_text(encoding="utf-8"))
    return {name: Entry(name, **fields) for name, fields in table.items()}
