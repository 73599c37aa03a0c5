"""Every module here is found by the parser, which calls its `register(commands)`.

All of them load for `dal --help`, so each imports NumPy, Dask and the study inside its functions.
"""
