"""Finds a stray quote in a CSV file. Parsers would take the rows after it for one long cell."""

import re
from pathlib import Path

from dal.errors import DalError

_CHUNK_CHARACTERS = 8 << 20


def check_quotes(path: Path, separator: str, source: object) -> None:
    sound, rest = _sound_text(separator), ""
    with path.open(encoding="utf-8-sig", newline="") as file:
        # A quote that stays open for a whole chunk is not waited for: Arrow takes no such cell.
        while len(rest) <= _CHUNK_CHARACTERS and (chunk := file.read(_CHUNK_CHARACTERS)):
            rest = _unsound_end(rest + chunk + file.readline(), sound)
    if rest:
        raise DalError(
            f"{source} has a quote that does not close with its cell, at "
            f"{rest[:40].splitlines()[0]!r}, so the next rows would be lost; put that cell in "
            'quotes, and write each " inside it as ""'
        )


def _unsound_end(text: str, sound: re.Pattern[str]) -> str:
    """From the first quote that is not closed as it should be, or not yet."""
    if (end := text.find('"')) < 0:
        return ""
    while found := sound.match(text, end):
        end = found.end()
    return text[end:]


def _sound_text(separator: str) -> re.Pattern[str]:
    """A bounded run of pieces, as the engine keeps a record of each."""
    mark = re.escape(separator)
    pieces = [
        r'[^"]+',
        rf'(?<=[^{mark}\r\n])(?<![{mark}] )"',  # within a cell, as in 5" nails
        rf'"[^"]*+(?:""[^"]*+)*"(?= *(?:[{mark}\r\n]|\Z))',  # a whole cell
        r'"[^"\r\n]*+(?:""[^"\r\n]*+)*"(?!")',  # closed on its own line, so no row is lost
    ]
    return re.compile(f"(?:{'|'.join(pieces)}){{1,1000}}")
