"""Reads structs and constants from the kernels' source, so that Python need not repeat them.

It understands the little that those structs use: numbers, pointers, arrays and other structs,
declared before any member function. Anything else is an error. tests/gpu/test_layouts.py has the
compiler confirm each layout.
"""

import math
import re
from functools import cache
from typing import Any

import numpy as np

from anr.gpu import compiler

_NUMBERS = {
    "unsigned short": "u2",
    "int": "i4",
    "unsigned": "u4",
    "long long": "i8",
    "float": "f4",
    "double": "f8",
    "float2": "c8",
}
_MEMBERS = re.compile(r"(?:const )?([\w ]+?)(\*?) ((?:\w+(?:\[[^]]+\])*(?:, |$))+)")


def pack(source: str, struct: str, /, **members: Any) -> bytes:
    """A kernel's parameter. Every member must be given, and a struct within it as packed bytes."""
    value = np.zeros((), layout(source, struct))
    if set(members) != set(value.dtype.names or ()):
        raise TypeError(f"{struct} has the members {value.dtype.names}, not {tuple(members)}")
    for name, member in members.items():
        if isinstance(member, bytes):
            structs = np.frombuffer(member, value[name].dtype)  # They may fill only part of it.
            value[name].flat[: len(structs)] = structs
        else:
            value[name] = member
    return value.tobytes()


@cache
def layout(source: str, struct: str) -> np.dtype[np.void]:
    """The NumPy type of a struct that is declared in a file of kernels or in what it includes."""
    return _struct(source, struct)[0]


@cache
def constant(source: str, expression: str) -> int:
    """The value of a sum of products of numbers and the file's `constexpr int`s."""
    if "+" in expression:
        return sum(constant(source, term) for term in expression.split("+"))
    if "*" in expression:
        return math.prod(constant(source, factor) for factor in expression.split("*"))
    if (name := expression.strip()).isdigit():
        return int(name)
    return constant(
        source, _find(source, rf"^constexpr int [^;]*?\b{re.escape(name)} = ([^,;]+)")[1]
    )


def _struct(source: str, name: str) -> tuple[np.dtype[np.void], int]:
    """Its type and its alignment."""
    opening = rf"^struct (?:alignas\((\d+)\) )?{name} \{{"
    found = _find(source, opening + r"(?s:(.*?))(?:__device__|template|^\};)")
    names, formats, offsets, end, alignment = [], [], [], 0, int(found[1] or 1)
    for statement in found[2].split(";")[:-1]:
        if not (members := _MEMBERS.fullmatch(" ".join(statement.split()))):
            raise TypeError(f"cannot read the member `{statement.strip()}` of {name} in {source}")
        dtype, step = (np.dtype("u8"), 8) if members[2] else _type(source, members[1])
        alignment = max(alignment, step)
        for member in members[3].split(", "):
            member_name, *lengths = member.replace("]", "").split("[")
            names.append(member_name)
            formats.append(np.dtype((dtype, tuple(constant(source, n) for n in lengths))))
            offsets.append(end + -end % step)
            end = offsets[-1] + formats[-1].itemsize
    size = end + -end % alignment
    fields: Any = {"names": names, "formats": formats, "offsets": offsets, "itemsize": size}
    return np.dtype(fields), alignment


def _type(source: str, name: str) -> tuple[np.dtype[Any], int]:
    """Its NumPy type and its alignment."""
    if name in _NUMBERS:
        return np.dtype(_NUMBERS[name]), np.dtype(_NUMBERS[name]).itemsize
    return _struct(source, name)


def _find(source: str, pattern: str) -> re.Match[str]:
    if found := re.search(pattern, _text(source), re.MULTILINE):
        return found
    raise TypeError(f"{source} has no declaration that matches {pattern}")


@cache
def _text(source: str) -> str:
    return re.sub(r"//.*", "", "\n".join(compiler.sources(source, {}).values()))
