"""What dal raises and warns of. Every message is one line that names the cause."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


class DalError(ValueError):
    """A mistake in the input, or a fault that the user can mend."""


class DamagedError(DalError):
    """A stored file is missing or fails its checksum."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path} is damaged ({self.cause}); restore it from a backup"


class ClusterError(DalError):
    """The cluster cannot be reached, was lost, or is not fit for the work."""


class ConvergenceError(DalError):
    """A solver stopped short of its tolerance."""


class DalWarning(UserWarning):
    """Something that the user should know about a result, such as why a batch is short."""


def listed(items: Collection[object], shown: int = 5) -> str:
    """The first few items, for a message."""
    text = ", ".join(repr(i) if isinstance(i, str) else str(i) for i in islice(items, shown))
    return text if len(items) <= shown else f"{text} and {len(items) - shown:,} more"


def nearest_hint(name: object, known: Iterable[str]) -> str:
    """Such as " (did you mean 'rbf'?)", or nothing if no known name is close."""
    close = get_close_matches(str(name), list(known), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def look_up(kind: str, name: str, known: Mapping[str, T]) -> T:
    """`known[name]`, or an error that lists the names of this `kind`."""
    if name not in known:
        hint = nearest_hint(name, known)
        raise DalError(f"unknown {kind} {name!r}{hint}; choose from {', '.join(known)}")
    return known[name]


def check_keywords(given: Iterable[str], known: Iterable[str]) -> None:
    """For a function that passes its `**options` on, whose typos would be blamed on another."""
    for name in sorted(set(given) - set(known)):
        hint = "; the seed is random_state" if name == "seed" else nearest_hint(name, known)
        raise TypeError(f"unexpected keyword argument {name!r}{hint}")
