"""The sizes past which input is refused."""

from dal.errors import DalError

LIMITS = {
    "rows": 1_000_000_000,
    "columns": 16_384,
    "classes": 10_000,
    "rows in a batch": 100_000,
}


def check_limit(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise DalError(f"{count:,} {what} are past the limit of {LIMITS[what]:,}")
