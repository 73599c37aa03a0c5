"""The labels that the rest of the data contradicts most."""

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.learn.held_out import held_out
from dal.pipeline.fit import Fit
from dal.progress import stage


def most_suspect(fit: Fit, n: int) -> pd.DataFrame:
    """`position, gain, predicted, confidence, reason`; the gain is the suspicion."""
    if len(fit.classes) < 2 or len(np.unique(fit.labelled.nodes)) < 2:
        raise DalError("labels can contradict each other only once there are two classes")
    with stage("Checking each label against the others", passes=3):
        held, probabilities = held_out(fit.space, fit.labelled)
    classes = fit.labelled.classes[held]
    given = classes[:, None] == np.arange(len(fit.classes))
    # Probabilities near zero are noise, which the floor keeps from deciding the ratio.
    floored = probabilities + min(0.02, 0.4 / len(fit.classes))
    own, rival = floored[given], floored.max(axis=1, where=~given, initial=0)
    suspicion = rival / (own + rival)
    worst = np.lexsort((held, -suspicion))[:n]
    return pd.DataFrame(
        {
            "position": fit.positions[held[worst]],
            "gain": suspicion[worst],
            "predicted": fit.named(probabilities[worst].argmax(axis=1)),
            "confidence": probabilities[worst].max(axis=1),
            "reason": [f"labelled {fit.classes[number]}" for number in classes[worst]],
        }
    )
