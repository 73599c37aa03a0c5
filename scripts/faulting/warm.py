"""Imported by the fork server: one tiny night loads all that a command would load as it goes."""

import gc
import io
from contextlib import redirect_stderr

import dask.threaded
import sklearn  # noqa: F401  (its OpenMP must be loaded to be limited)
from threadpoolctl import threadpool_limits

from dal.cli import main
from dal.store.scratch import scratch_folder
from scripts.faulting.runs import Site

# A forked process would wait for ever for threads that it does not have: OpenMP's, or Dask's.
with threadpool_limits(1), scratch_folder() as folder, redirect_stderr(io.StringIO()):
    main([str(word) for word in Site.in_the_evening(folder, 0, 150).command("nightly")])
dask.threaded.default_pool.shutdown()
dask.threaded.default_pool = None
gc.freeze()
