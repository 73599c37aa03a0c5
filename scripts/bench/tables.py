"""Public tables whose target is a number, from Debian's R packages, cached outside the repository.

The figures are reported on REPORTED. The defaults were chosen on the others alone.
"""

import lzma
import warnings
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from scripts.bench.pools import CACHE, Pool, debian_file

REPORTED = ("diamonds", "ames", "chicago")


def lazy_data(package: str, name: str) -> Any:
    """One object of an R package's lazy-load database."""
    import rdata

    with warnings.catch_warnings(action="ignore"):  # of R classes that rdata does not know
        index = rdata.read_rds(debian_file(package, "Rdata.rdx"))
        start, length = index["variables"][name]
        packed = debian_file(package, "Rdata.rdb").read_bytes()[start + 4 : start + length]
        if packed[:1] == b"Z":
            filters = [{"id": lzma.FILTER_LZMA2, "dict_size": 64 << 20}]
            plain = lzma.decompress(packed[1:], lzma.FORMAT_RAW, filters=filters)
        else:
            plain = zlib.decompress(packed)
        parsed = rdata.parser.parse_data(plain, extension=".rds")
        return rdata.conversion.convert(parsed, default_encoding="utf-8")


def as_numbers(table: pd.DataFrame, target: str, without: tuple[str, ...] = ()) -> Pool:
    """Ordered levels become their ranks, and other levels a column each."""
    table = table.drop(columns=list(without)).dropna()
    features = table.drop(columns=target)
    for name, column in features.items():
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
            features[name] = column.cat.codes
    return pd.get_dummies(features).to_numpy(float), table[target].to_numpy(float)


def packaged(package: str, name: str, target: str, *without: str) -> Pool:
    return as_numbers(lazy_data(f"r-cran-{package}", name), target, without)


def lucas() -> Pool:
    houses = lazy_data("r-cran-spdata", "house")
    table = houses.data.assign(
        east=np.asarray(houses.coords)[:, 0], north=np.asarray(houses.coords)[:, 1]
    )
    return as_numbers(table, "price", ("avalue",))  # the assessor's value is itself a prediction


def turnout() -> Pool:
    return as_numbers(lazy_data("r-cran-spdata", "elect80").data, "pc_turnout", ("FIPS",))


def wages() -> Pool:
    import rdata

    path = debian_file("r-cran-aer", "CPS1988.rda")
    return as_numbers(rdata.read_rda(path, default_encoding="ascii")["CPS1988"], "wage")


def friedman() -> Pool:
    """Friedman's first function: five columns matter, and fifteen do not."""
    from sklearn.datasets import make_friedman1

    return make_friedman1(6000, 20, noise=1.0, random_state=0)


def impedance() -> Pool:
    """Friedman's third function, of skewed inputs: flat but for one steep corner."""
    from sklearn.datasets import make_friedman3

    return make_friedman3(6000, noise=0.02, random_state=0)


RECIPES: dict[str, Callable[[], Pool]] = {
    "diamonds": partial(packaged, "ggplot2", "diamonds", "price"),
    "ames": partial(packaged, "modeldata", "ames", "Sale_Price"),
    "chicago": partial(packaged, "modeldata", "Chicago", "ridership"),
    "texas": partial(packaged, "ggplot2", "txhousing", "sales", "volume", "date"),
    "concrete": partial(packaged, "modeldata", "concrete", "compressive_strength"),
    "salaries": partial(packaged, "modeldata", "stackoverflow", "Salary"),
    "lucas": lucas,
    "turnout": turnout,
    "wages": wages,
    "friedman": friedman,
    "impedance": impedance,
}


def load_table(name: str) -> Pool:
    path = CACHE / f"{name}.table.npz"
    if not path.exists():
        features, values = RECIPES[name]()
        np.savez(path, features=features, values=values)
    with np.load(path) as archive:
        return archive["features"], archive["values"]
