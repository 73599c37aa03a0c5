"""Fills dataclasses from TOML tables, and lists every key that is unknown, missing or wrong."""

from collections.abc import Callable
from dataclasses import MISSING, Field, field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

from dal.errors import nearest_hint
from dal.store import Folder

# For each type of a field: the types of TOML that may fill it, and what to call them.
_TYPES: dict[Any, tuple[tuple[type, ...], str]] = {
    str: ((str,), "a text in quotes"),
    Path: ((str,), "a path in quotes"),
    Folder: ((str,), "a path or an s3:// URL in quotes"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
}


def rule(default: Any, wording: str, holds: Callable[[Any], bool]) -> Any:
    return field(default=default, metadata={"wording": wording, "holds": holds})


def at_least(least: float, default: float | None, most: float = 10**9) -> Any:
    return rule(default, f"from {least} to {most:,}", lambda value: least <= value <= most)


def one_of(default: str, *others: str) -> Any:
    names = default, *others
    return rule(default, f"one of {', '.join(names)}", names.__contains__)


def fill(
    kind: Any,
    table: dict[str, Any],
    base: Path,
    faults: list[str],
    prefix: str = "",
    top: Any = None,
) -> Any:
    """An instance of `kind`, or None once there are `faults`. Paths are relative to `base`.

    A table within another has its name in `prefix`, and the kind of the whole file in `top`.
    """
    known, values = {key.name: key for key in fields(kind)}, dict[str, Any]()
    for name, given in table.items():
        if name not in known:
            hint = _home_hint(name, top or kind) or nearest_hint(name, known)
            faults.append(f"unknown key {prefix + name!r}{hint}")
        elif wording := _unmet(known[name], given):
            faults.append(f"{prefix}{name} must be {wording}, not {given!r}")
        elif known[name].type is Folder:
            values[name] = Folder.at(given, base)
        elif _type_of(known[name]) is Path and "://" in given:
            faults.append(f"{prefix}{name} must be on a disk; only the study may be a URL")
        elif is_dataclass(known[name].type):
            values[name] = fill(known[name].type, given, base, faults, f"{name}.", kind)
        else:
            is_path = _type_of(known[name]) is Path
            values[name] = base / Path(given).expanduser() if is_path else given
    required = (name for name, key in known.items() if key.default is MISSING)
    faults += [f"the key {prefix + name!r} is missing" for name in required if name not in table]
    return None if faults else kind(**values)


def _home_hint(name: str, top: Any) -> str:
    homes = []
    for key in fields(top):
        if key.name == name:
            homes.append("above the first [table]")
        elif key.type is not Folder and is_dataclass(key.type):
            homes += [f"under [{key.name}]" for inner in fields(key.type) if inner.name == name]
    return f" (it belongs {' or '.join(homes)})" if homes else ""


def _type_of(key: Field[Any]) -> Any:
    return next(iter(get_args(key.type)), key.type)  # of `int | None`, int


def _unmet(key: Field[Any], given: Any) -> str | None:
    types, wording = _TYPES.get(_type_of(key), ((dict,), f"a table, headed [{key.name}]"))
    if type(given) not in types:
        return wording
    return key.metadata["wording"] if key.metadata and not key.metadata["holds"](given) else None
