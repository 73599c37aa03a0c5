"""Writes a batch as Label Studio tasks, and the labelling configuration that shows them."""

import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from dal.errors import DalError
from dal.formats.classes import Menu
from dal.formats.paths import PathLike
from dal.formats.studio_exports import NEW_LABEL, TASK_ID
from dal.formats.writing import check_writable, replacing

_OWN_COLUMNS = ["id", "label", "rank", "gain", "predicted", "confidence", "std", "reason"]
_MEDIA = {"Image": "jpe?g|png|gif|webp|bmp", "Audio": "wav|mp3|flac|ogg|m4a"}
_MARK = "<!-- Written by dal. Paste this into Settings, Labeling Interface, Code. -->\n"


def config_path(tasks: PathLike) -> Path:
    return Path(tasks).expanduser().with_suffix(".xml")


def check_tasks_writable(path: PathLike) -> None:
    check_writable(path, [".json"])
    check_writable(config := config_path(path), [".xml"])
    if config.exists() and not config.read_bytes().startswith(_MARK.encode()):
        raise DalError(f"{config} would be replaced by the configuration; choose another --out")


def write_tasks(batch: pd.DataFrame, path: PathLike, menu: Menu) -> None:
    """A guessed class is a pre-annotation. A guessed number is not: it could pass for measured."""
    check_tasks_writable(path)
    shown = (
        batch.drop(columns=_OWN_COLUMNS, errors="ignore").astype(object).fillna("").astype("str")
    )
    headings = dict(zip(_keys(list(shown)), shown, strict=True))
    data = shown.set_axis(list(headings), axis=1)
    data.insert(0, TASK_ID, batch["id"].astype("str"))
    if menu.numeric:
        batch = batch.assign(predicted=None, confidence=None)
    guesses = zip(batch["predicted"], batch["confidence"], strict=True)
    tasks = [
        {"data": row, "predictions": [] if pd.isna(guess) else [_prediction(guess, score)]}
        for row, (guess, score) in zip(data.to_dict("records"), guesses, strict=True)
    ]
    with replacing(config_path(path)) as file:
        file.write(_config(data, headings or {TASK_ID: "id"}, menu).encode())
    with replacing(path) as file:
        file.write(json.dumps(tasks, ensure_ascii=False, indent=1).encode())


def _keys(names: list[str]) -> list[str]:
    """Names that the configuration can refer to, as in `$body`."""
    plain = [re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) for name in names]
    return [name[0] if name else f"_{number}" for number, name in enumerate(plain, start=1)]


def _prediction(guess: Any, score: float) -> dict[str, Any]:
    choice = {"choices": [str(guess)]}
    result = {"from_name": "label", "to_name": "item", "type": "choices", "value": choice}
    scored = {} if pd.isna(score) else {"score": round(float(score), 4)}
    return {"model_version": "dal", **scored, "result": [result]}


def _config(data: pd.DataFrame, headings: dict[str, str], menu: Menu) -> str:
    add, view = ElementTree.SubElement, ElementTree.Element("View")
    for number, (key, heading) in enumerate(headings.items()):
        add(view, "Header", value=heading.replace("$", "＄"), size="5")
        add(view, _tag(data[key]), name=f"item{number or ''}", value=f"${key}")
    if menu.classes:
        choices = add(view, "Choices", name="label", toName="item", choice="single")
        for name in menu.classes:
            add(choices, "Choice", value=str(name))
    if menu.numeric:
        add(view, "Number", name="label", toName="item")
    elif not menu.closed:
        hint = "Or type the name of a new class"
        add(view, "TextArea", name=NEW_LABEL, toName="item", placeholder=hint, maxSubmissions="1")
    ElementTree.indent(view)
    return f"{_MARK}{ElementTree.tostring(view, encoding='unicode')}\n"


def _tag(column: pd.Series) -> str:
    filled = column[column != ""]
    for tag, endings in _MEDIA.items():
        pattern = rf"(?i)(https?://|s3://|gs://|/data/)\S+\.({endings})(\?\S*)?"
        if len(filled) and filled.str.fullmatch(pattern).all():
            return tag
    return "Text"
