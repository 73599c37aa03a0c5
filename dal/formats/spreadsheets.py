"""Keeps text from running as a formula when a spreadsheet opens a CSV file."""

import pyarrow as pa
import pyarrow.compute as pc

# Text that already has apostrophes in front gets one more, so that the guard can be undone.
_FORMULA = r"'*\s*[-=+@]"
_PLAIN_NUMBER = r"^-\d+(\.\d+)?(e[-+]?\d+)?$"


def guarded(texts: pa.Array) -> pa.Array:
    """An apostrophe in front of each cell that would be a formula."""
    risky = pc.match_substring_regex(texts, f"^{_FORMULA}")
    if not pc.any(risky).as_py():
        return texts
    risky = pc.and_not(risky, pc.match_substring_regex(texts, _PLAIN_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def unguarded(texts: pa.Array) -> pa.Array:
    """The cells as they were, whether or not a spreadsheet has dropped the apostrophe."""
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1")
