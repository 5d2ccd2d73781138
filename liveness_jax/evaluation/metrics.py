"""The ISO/IEC 30107-3 figures of score sets: the content of `metrics.json`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from liveness_jax.evaluation.curves import Curve, apcer_threshold, eer_threshold
from liveness_jax.evaluation.resampling import Resamples, as_measured, interval, resample_subjects
from liveness_jax.evaluation.scores import Scores

APCER_TARGETS = (1, 5)  # per cent
EVEN_ODDS = 0.0


def evaluate(dev: Scores | None, test: Scores | None, uncalibrated: float = EVEN_ODDS) -> dict[str, Any]:
    """Thresholds come from `dev`.

    Without it the threshold is `uncalibrated`, and the BPCER at a target APCER is a point on the
    test set's own curve, like its EER.
    """
    reference = dev or test
    if reference is None:
        raise ValueError("There are no scores to evaluate.")
    threshold = eer_threshold(dev.live, dev.attack) if dev else uncalibrated
    for_targets = {target: worst_type_threshold(reference, target / 100) for target in APCER_TARGETS}
    return {
        "threshold": threshold,
        "calibrated": dev is not None,
        "simulated": any(scores.simulated for scores in (dev, test) if scores),
        **{f"threshold_at_apcer_{target}": value for target, value in for_targets.items()},
        "dev": _figures(dev, threshold, for_targets) if dev else None,
        "test": _figures(test, threshold, for_targets) if test else None,
    }


def worst_type_threshold(scores: Scores, target: float) -> float:
    attacks = (scores.values[scores.responded & rows] for rows in scores.of_attack_type.values())
    return max(apcer_threshold(values, target) for values in attacks if len(values))


def _figures(scores: Scores, threshold: float, for_targets: Mapping[int, float]) -> dict[str, Any]:
    measured = _rates(as_measured(scores), threshold, for_targets)
    resamples = resample_subjects(scores)
    return {
        **_map_leaves(lambda rates: None if np.isnan(rates[0]) else float(rates[0]), measured),
        "counts": {
            "live": int(scores.is_live.sum()),
            "attack": int((~scores.is_live).sum()),
            "subjects": None if "" in scores.subjects else len(set(scores.subjects)),
        },
        "intervals": _map_leaves(interval, _rates(resamples, threshold, for_targets)) if resamples else None,
    }


@np.errstate(invalid="ignore")  # A class with no responses has the rate 0/0, which stays NaN.
def _rates(resamples: Resamples, threshold: float, for_targets: Mapping[int, float]) -> dict[str, Any]:
    """Every figure, as an array with a value for each resample."""
    scores = resamples.scores
    live, attack = scores.responded & scores.is_live, scores.responded & ~scores.is_live

    def errors_at(threshold: float) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        accepted = scores.values >= threshold
        by_type = {
            name: resamples.share(accepted, attack & rows) for name, rows in scores.of_attack_type.items()
        }
        return resamples.share(~accepted, live), np.fmax.reduce(list(by_type.values())), by_type

    curve = Curve(resamples.count_below(live), resamples.count_below(attack))
    bpcer, apcer, apcer_by_type = errors_at(threshold)
    apcer_pooled = resamples.share(scores.values >= threshold, attack)
    rates = {
        "eer": curve.eer(),
        "hter": (apcer_pooled + bpcer) / 2,
        "apcer": apcer,
        "bpcer": bpcer,
        "acer": (apcer + bpcer) / 2,
        "auc": curve.auc(),
        "apcer_pooled": apcer_pooled,
        "apcer_by_type": apcer_by_type,
        "apnrr": resamples.share(~scores.responded, ~scores.is_live),
        "bpnrr": resamples.share(~scores.responded, scores.is_live),
    }
    for target, value in for_targets.items():
        rates[f"bpcer_at_apcer_{target}"], rates[f"apcer_at_apcer_{target}"], _ = errors_at(value)
    return rates


def _map_leaves(function: Callable[[np.ndarray], Any], tree: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _map_leaves(function, node) if isinstance(node, Mapping) else function(node)
        for name, node in tree.items()
    }
