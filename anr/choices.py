"""Named values of options, which users may write in any letter case."""

from collections.abc import Iterable


def canonical(given: str, names: Iterable[str]) -> str:
    """The one of `names` that `given` spells, in any letter case.

    Whatever spells none of them, or several, comes back unchanged for the caller to judge.
    """
    if not isinstance(given, str):  # Options arrive here before their types are checked.
        return given
    matches = {name for name in names if name.casefold() == given.casefold()}
    return matches.pop() if len(matches) == 1 else given
