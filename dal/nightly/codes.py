"""The exit codes of `dal nightly`, and which error gets which."""

import errno
from collections.abc import Iterator

from dal.errors import ClusterError, DamagedError
from dal.store import StoreError

DONE, FAILED, BAD_CONFIG, SET_ASIDE, CLUSTER, TIME_LIMIT, STORAGE, DAMAGED = range(8)
TERMINATED = 143

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO, errno.ESTALE)


def code_of(error: BaseException) -> int:
    """FAILED unless the cause lies in the surroundings, where no input is to blame."""
    causes = list(_causes(error))
    if any(isinstance(cause, DamagedError) for cause in causes):
        return DAMAGED
    if any(isinstance(cause, OSError) and cause.errno in _DISK_FAULTS for cause in causes):
        return STORAGE
    if any(isinstance(cause, StoreError) for cause in causes):
        return STORAGE
    if any(isinstance(cause, ClusterError) for cause in causes):
        return CLUSTER
    return STORAGE if isinstance(error, OSError) else FAILED


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
