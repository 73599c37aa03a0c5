"""What the processes of the crash and race tests run."""

import itertools
import os
import signal

from dal import DalError, Study
from tests.study.samples import IDS, answers, small_pool


def init(path):
    Study.create(path, small_pool(), id_column="key")


def label(path):
    Study.open(path).label(answers(IDS[3:30]))


def select(path):
    Study.open(path).select(7, strategy="random")


def die_at_step(step, change, path):
    """Run `change`, and receive SIGKILL just before the given flush or link."""
    steps = itertools.count()

    def fatal(function):
        def call(*args):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args)

        return call

    os.fsync, os.link = fatal(os.fsync), fatal(os.link)
    change(path)


def label_one_by_one(path, ids, acknowledge):
    study = Study.open(path)
    for key in ids:
        study.label(answers([key]))
        acknowledge.send(key)


def race(path, ids, start, results):
    study, issued = Study.open(path), []
    start.wait()
    for key in ids:
        issued += study.select(3, strategy="random")["id"].tolist()
        study.label(answers([key]))
    results.put(issued)


def race_to_init(path, start, results):
    start.wait()
    try:
        init(path)
        results.put("made")
    except DalError as error:
        results.put(str(error))
