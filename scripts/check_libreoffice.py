"""Has LibreOffice open batches and save them as .xlsx and CSV, in an English and a German locale.

    python scripts/check_libreoffice.py        # needs soffice on the PATH

Each saved file must import whole, with every label on its own row, or be refused for its ids.
"""

import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from dal import DalError, Study
from dal.formats import write_table

PLAIN = [f"t{number}" for number in range(6)]
AWKWARD = ["=1+1", "-x", "猫", "a;b", 'say "x", y']
LONG = "1234567890123456789"
# For each case, the ids of the batch and the pool's other ids.
CASES = {
    "text": (AWKWARD, []),
    "integers": (["7", "42", "123456789012345"], []),
    "zeros": (["007"], []),
    "zeros, with twin": (["007"], ["7"]),
    "both twins": (["007", "7"], []),
    "the twin alone": (["7"], ["007"]),
    "exponent": (["1e5"], ["100000"]),
    "19 digits": ([LONG], ["1234567890123460000", "1234567890123450000"]),
}
MUST_IMPORT = ("text", "integers", "the twin alone")
LABELS = ["cat", "Größe, groß", "=x", "NA"]
# The code of the CSV separator, and of the language.
LOCALES = {"en-US": (44, 1033), "de-DE": (59, 1031)}
SETTINGS = """<?xml version="1.0" encoding="UTF-8"?>
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N"><prop oor:name="ooSetupSystemLocale" oor:op="fuse">
<value>{locale}</value></prop></item></oor:items>
"""


def filled_batches(folder: Path) -> list[tuple[Study, dict[str, str]]]:
    """For each case a study and its answers. Their batches lie in `folder`, filled in."""
    cases = []
    for number, (asked, others) in enumerate(CASES.values()):
        ids = [*asked, *PLAIN, *others]
        pool = pd.DataFrame(np.random.default_rng(0).normal(size=(len(ids), 2)), columns=["a", "b"])
        pool = pool.assign(id=ids, note='=2+2 "Straße";\nsecond line')
        study = Study.create(folder / f"study{number}", pool, keep=["note"], classes=LABELS)
        batch = study.select(len(asked) + len(PLAIN), candidates=[*asked, *PLAIN])
        batch["label"] = [LABELS[row % len(LABELS)] for row in range(len(batch))]
        for ending in ("xlsx", "csv"):
            write_table(batch, folder / f"{number}.{ending}")
        cases.append((study, dict(zip(batch["id"], batch["label"], strict=True))))
    return cases


def resave(folder: Path, locale: str, opened: str, saved: str) -> Path:
    separator, language = LOCALES[locale]
    profile, target = folder / locale, folder / f"{locale}-{opened}-{saved}"
    if not profile.exists():
        (profile / "user").mkdir(parents=True)
        (profile / "user/registrymodifications.xcu").write_text(SETTINGS.format(locale=locale))
    as_csv = f"csv:Text - txt - csv (StarCalc):{separator},34,76,1,,{language},false,true,true"
    command = ["soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless"]
    if opened == "csv":  # as by default: quoted cells and special numbers are converted too
        command.append(f"--infilter=Text - txt - csv (StarCalc):44,34,76,1,,{language},false,true")
    command += ["--convert-to", as_csv if saved == "csv" else saved, "--outdir", target]
    subprocess.run([*command, *folder.glob(f"*.{opened}")], check=True, capture_output=True)
    return target


def outcome(study: Study, expected: dict[str, str], path: Path) -> str:
    copy = Study.open(shutil.copytree(study.path, path.with_suffix("")))
    try:
        copy.label(path)
    except DalError as error:
        return "refused" if "as text" in str(error) and copy.labels().empty else f"WRONG: {error}"
    found = dict(copy.labels()[["id", "label"]].to_numpy())
    return "whole" if found == expected else f"WRONG: {found}"


def main() -> int:
    results = {}
    with TemporaryDirectory() as scratch:
        cases = filled_batches(folder := Path(scratch))
        for locale, opened, saved in product(LOCALES, ["xlsx", "csv"], ["xlsx", "csv"]):
            target = resave(folder, locale, opened, saved)
            found = [outcome(*case, target / f"{i}.{saved}") for i, case in enumerate(cases)]
            results[locale, opened, saved] = dict(zip(CASES, found, strict=True))
        german = (folder / "de-DE-xlsx-csv/0.csv").read_text(encoding="utf-8")
    assert ";0," in german, "LibreOffice did not use the German locale"
    table = pd.DataFrame(results).T.rename_axis(["locale", "batch", "saved as"])
    print(table.to_string())
    safe = table.isin(["whole", "refused"]).all(axis=None)
    must = [table[list(MUST_IMPORT)], table.xs("xlsx", level="batch")]
    return 0 if safe and all((part == "whole").all(axis=None) for part in must) else 1


if __name__ == "__main__":
    sys.exit(main())
