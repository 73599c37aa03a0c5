"""The labels that the rest of the data contradicts most."""

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.learn.contradiction import second_opinions
from dal.pipeline.fit import Fit


def most_suspect(fit: Fit, n: int) -> pd.DataFrame:
    """`position, gain, predicted, confidence, reason`; the gain is the suspicion."""
    if len(fit.classes) < 2:
        raise DalError("labels can contradict each other only once there are two classes")
    opinions = second_opinions(fit.space, fit.labelled)
    worst = np.argsort(-opinions.suspicion, kind="stable")[:n]
    return pd.DataFrame(
        {
            "position": fit.positions[worst],
            "gain": opinions.suspicion[worst],
            "predicted": fit.named(opinions.best[worst]),
            "confidence": opinions.confidence[worst],
            "reason": [f"labelled {fit.classes[number]}" for number in fit.labelled.classes[worst]],
        }
    )
