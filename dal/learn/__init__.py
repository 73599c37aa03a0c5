"""Models that learn from a few labels and many unlabelled rows."""

from collections.abc import Callable

from dal.graph import Space
from dal.learn.auto import fit_auto
from dal.learn.scores import Guesses, Labelled

Model = Callable[[Space, Labelled], Guesses]
MODELS: dict[str, Model] = {"auto": fit_auto}

__all__ = ["MODELS", "Guesses", "Labelled", "Model"]
