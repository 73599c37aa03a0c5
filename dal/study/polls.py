"""The labels in a file, where there is no study. Several annotators vote, as they would in one."""

from typing import Any

import numpy as np
import pandas as pd

from dal.formats import Pool, harmonise, locate, read_answers
from dal.formats.labels import one_each
from dal.study.votes import Tally


def poll(
    path: str, pool: Pool, label_column: str, id_column: str | None
) -> tuple[dict[int, Any], np.ndarray]:
    """Each row's class, by rising position; and the rows on which the annotators are tied."""
    answers = read_answers(path, label_column=label_column, pool_ids=id_column)
    given = [answer for answer in answers.given if answer.label is not None]
    rows = locate((answer.id for answer in given), pool.ids, pool.rows.n_rows).tolist()
    placed = (answer._replace(id=row) for answer, row in zip(given, rows, strict=True))
    votes = one_each(placed, path, pool.ids_of)
    codes, classes = pd.factorize(pd.Series(harmonise(vote.label for vote in votes), dtype=object))
    cast = {"position": [vote.id for vote in votes], "annotator": [v.annotator for v in votes]}
    tally = Tally(pd.DataFrame(cast).assign(kind="class", value=codes))
    return dict(zip(tally.winners.index, classes[tally.winners], strict=True)), tally.tied
