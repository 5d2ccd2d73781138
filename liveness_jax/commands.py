"""What each command does. Each imports its own needs, so that none waits for another's."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liveness_jax.errors import LivenessError
from liveness_jax.files import to_json

if TYPE_CHECKING:
    from ml_collections import ConfigDict

logger = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    from liveness_jax.data.sources import load_dataset
    from liveness_jax.evaluation.tables import format_metrics
    from liveness_jax.run_folder import RunFolder

    config, overrides = _resolve_config(arguments)
    dataset = load_dataset(config.data)
    logger.info("%s", dataset.summary())

    from liveness_jax.experiment import run_experiment

    name = Path(arguments.config).stem
    folder = RunFolder(arguments.workdir or Path("runs", name))
    print(format_metrics(run_experiment(name, config, overrides, dataset, folder)))
    print(f"\nReport: {folder.report}\nModel:  {folder.model}")


def prepare(arguments: Namespace) -> None:
    from liveness_jax.data.sources import load_dataset

    config, _ = _resolve_config(arguments)
    print(load_dataset(config.data).summary(most_files=None))


def metrics(arguments: Namespace) -> None:
    from liveness_jax.evaluation.metrics import evaluate
    from liveness_jax.evaluation.scores import read_scores
    from liveness_jax.evaluation.tables import format_metrics

    if not arguments.dev and (not arguments.test or arguments.threshold is None):
        raise LivenessError(
            "Give --dev FILE to choose the threshold on. With no development scores, give --test FILE "
            "and --threshold T; an uncalibrated run's is 0."
        )
    dev, test = (read_scores(path) if path else None for path in (arguments.dev, arguments.test))
    figures = evaluate(dev, test, arguments.threshold)
    print(to_json(figures) if arguments.json else format_metrics(figures))


def compare(arguments: Namespace) -> None:
    from liveness_jax.evaluation.compare import compare_runs, format_comparison

    comparison = compare_runs(arguments.runs)
    print(to_json(comparison) if arguments.json else format_comparison(comparison))


def _resolve_config(arguments: Namespace) -> tuple["ConfigDict", dict[str, Any]]:
    """The checked config, and the values in which it differs from its file."""
    from liveness_jax.config import load_config, validate
    from liveness_jax.overrides import apply_overrides
    from liveness_jax.run_folder import changed_fields

    config = load_config(arguments.config)
    as_written = config.to_dict()
    apply_overrides(config, arguments.overrides)
    validate(config)
    return config, {name: new for name, (_, new) in changed_fields(as_written, config.to_dict()).items()}
