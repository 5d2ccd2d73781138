"""Where a model errs at its threshold: under stress, and by attack type, subject and face size."""

import collections
import itertools
import math
from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool, Float64

from liveness_jax.evaluation.curves import equal_error_rate
from liveness_jax.evaluation.scores import Scores
from liveness_jax.evaluation.tables import Table, percent, share

SUBJECTS_SHOWN = 30
_FACE_SIZES = (0, 64, 96, 128, 192, 256, 384, math.inf)
_ERRORS = ["Attacks accepted", "Live faces rejected"]


def stress_table(conditions: Mapping[str, Scores], threshold: float) -> Table:
    rows = []
    for title, scores in conditions.items():
        rates: list[float | None] = [None, None]
        if len(scores.live) and len(scores.attack):
            hter = (np.mean(scores.attack >= threshold) + np.mean(scores.live < threshold)) / 2
            rates = [float(hter), equal_error_rate(scores.live, scores.attack)]
        errors = _errors(_is_wrong(scores, threshold), scores.is_live, scores.responded)
        rows.append([title, *errors, *map(percent, rates)])
    return ["", *_ERRORS, "HTER", "EER"], rows


def by_attack_type(scores: Scores, threshold: float) -> Table:
    wrong = _is_wrong(scores, threshold)
    return ["Attack type", "Accepted"], [
        [name, share(wrong[rows].sum(), scores.responded[rows].sum())]
        for name, rows in scores.of_attack_type.items()
    ]


def by_subject(scores: Scores, threshold: float) -> Table:
    """Those with the most errors."""
    wrong, rows_of = _is_wrong(scores, threshold), collections.defaultdict(list)
    for row, subject in enumerate(scores.subjects):
        rows_of[subject or "unknown"].append(row)
    worst = sorted(rows_of.items(), key=lambda item: -wrong[item[1]].sum())[:SUBJECTS_SHOWN]
    return ["Subject", *_ERRORS], [
        [subject, *_errors(wrong[rows], scores.is_live[rows], scores.responded[rows])]
        for subject, rows in worst
    ]


def by_face_size(scores: Scores, threshold: float, sizes: Float64[np.ndarray, "found"]) -> Table:
    """`sizes` are of the first rows. The rest had no face."""
    wrong, rows = _is_wrong(scores, threshold), []
    for low, high in itertools.pairwise(_FACE_SIZES):
        if len(chosen := np.flatnonzero((low <= sizes) & (sizes < high))):
            title = f"{low}–{high - 1} px" if high < math.inf else f"{low} px or more"
            rows.append([title, *_errors(wrong[chosen], scores.is_live[chosen], scores.responded[chosen])])
    return ["Face size", *_ERRORS], rows


def _is_wrong(scores: Scores, threshold: float) -> Bool[np.ndarray, "presentations"]:
    return scores.responded & ((scores.values >= threshold) != scores.is_live)


def _errors(wrong: np.ndarray, is_live: np.ndarray, responded: np.ndarray) -> list[str]:
    return [share(wrong[side].sum(), responded[side].sum()) for side in (~is_live, is_live)]
