"""The error that the command line prints without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """A mistake that the user can fix. The message names the file, the place and the remedy."""


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few of `names`, for a message: "a, b and 3 more"."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
