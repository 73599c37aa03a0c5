"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from dal.errors import DalError

_BATCH_CHARACTERS = 8 << 20


def json_frames(path: Path, **options: Any) -> Iterator[pd.DataFrame]:
    """The records, some at a time, with every value as written. `options` are of `json.loads`.

    Arrow's reader would turn "2024-05-01" into a time and 20 digits into a float.
    """
    number = 0
    with path.open(encoding="utf-8-sig") as file:
        while lines := file.readlines(_BATCH_CHARACTERS):
            numbered = enumerate(lines, start=number + 1)
            if records := [
                _record(line, at, path, options) for at, line in numbered if line.strip()
            ]:
                yield pd.DataFrame(records, dtype=object)
            number += len(lines)


def _record(line: str, number: int, path: Path, options: dict[str, Any]) -> dict[str, object]:
    try:
        record = json.loads(line, **options)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is too large")
        raise DalError(f"line {number} of {path} is not JSON ({cause})") from None
    if not isinstance(record, dict):
        raise DalError(f'line {number} of {path} is not a JSON object such as {{"id": ...}}')
    return record
