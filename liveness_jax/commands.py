"""What each command does. Each imports its own needs, so that none waits for another's."""

import dataclasses
import logging
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liveness_jax import runtime
from liveness_jax.config_fields import changed_fields
from liveness_jax.errors import LivenessError
from liveness_jax.files import to_json
from liveness_jax.hosts import Hosts, join_hosts
from liveness_jax.run_folder import RunFolder

if TYPE_CHECKING:
    from ml_collections import ConfigDict

    from liveness_jax.data.dataset import Dataset
    from liveness_jax.data.index import Index
    from liveness_jax.models.pretrained import Pretrained
    from liveness_jax.reuse import Origin

logger = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    config, overrides, origin = _resolve_config(arguments)
    name = Path(arguments.config).stem
    folder = RunFolder(arguments.workdir or Path("runs", name))
    with join_hosts(arguments.coordinator, arguments.hosts, arguments.rank) as hosts:
        # In this order, so that a mistake shows before a download or an hour of finding faces.
        index = _index(config)
        if origin:
            origin.require_same_crops(index)
        start = origin or _load_pretrained(config)
        dataset = _find_faces(index, config, hosts)
        logger.info("%s", dataset.summary())
        dataset.require_both_classes()

        from liveness_jax.evaluation.tables import format_metrics
        from liveness_jax.experiment import run_experiment

        runtime.cache_compilation()
        if results := run_experiment(name, config, overrides, dataset, start, folder, hosts):
            record, figures = results
            print(format_metrics(figures, record["data"]))
            print(f"\nReport: {folder.report}\nModel:  {folder.model}")


def prepare(arguments: Namespace) -> None:
    config, *_ = _resolve_config(arguments)
    with join_hosts(arguments.coordinator, arguments.hosts, arguments.rank) as hosts:
        dataset = _find_faces(_index(config), config, hosts)
    if hosts.is_first:
        print(dataset.summary(most_files=None))
    dataset.require_both_classes()


def evaluate(arguments: Namespace) -> None:
    config, overrides, _ = _resolve_config(arguments, may_fine_tune=False)

    from liveness_jax.assessment import assess_model
    from liveness_jax.evaluation.tables import format_metrics
    from liveness_jax.inference.model_folder import find_model

    runtime.cache_compilation()
    model = find_model(arguments.model)
    name, absolute = Path(arguments.config).stem, model.resolve()
    origin = absolute.parent if absolute == RunFolder(absolute.parent).model else absolute
    folder = RunFolder(arguments.workdir or Path("runs", f"{origin.name}-on-{name}"))
    record, figures = assess_model(name, model, config, overrides, folder)
    if arguments.json:
        print(to_json(figures))
    else:
        print(f"{format_metrics(figures, record['data'])}\n\nReport: {folder.report}")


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


def _load_pretrained(config: "ConfigDict") -> "Pretrained | None":
    from liveness_jax.models.architecture import TWO_VIEW, VGG16, VGG_LSTM

    if config.family == TWO_VIEW:
        from liveness_jax.models.resnet_weights import load_resnet18

        return load_resnet18(config.two_view.weights)
    if (config.family, config.vgg_lstm.backbone) == (VGG_LSTM, VGG16):
        from liveness_jax.models.vgg_weights import load_vgg16

        return load_vgg16(config.vgg_lstm.weights, config.vgg_lstm.features)
    return None


def _index(config: "ConfigDict") -> "Index":
    from liveness_jax.data.sources import index_for_training

    return index_for_training(config.data)


def _find_faces(index: "Index", config: "ConfigDict", hosts: Hosts) -> "Dataset":
    from liveness_jax.config import face_settings_of
    from liveness_jax.data.sources import load_dataset

    if hosts.count > 1:  # Each fills its part of the cache, and then finds the rest there.
        parts = {name: samples[hosts.rank :: hosts.count] for name, samples in index.splits.items()}
        load_dataset(dataclasses.replace(index, splits=parts), config, face_settings_of(config))
        hosts.wait()
    return load_dataset(index, config, face_settings_of(config))


def _resolve_config(
    arguments: Namespace, may_fine_tune: bool = True
) -> tuple["ConfigDict", dict[str, Any], "Origin | None"]:
    """The checked config, the values in which it differs from its file, and any model that it starts from."""
    from liveness_jax.config import load_config
    from liveness_jax.overrides import apply_overrides, refuse_idle_overrides
    from liveness_jax.validation import validate

    config = load_config(arguments.config)
    as_written = config.to_dict()
    apply_overrides(config, arguments.overrides)
    origin = None
    if config.init_from and may_fine_tune:
        from liveness_jax.reuse import Origin, adopt_model

        origin = Origin.load(Path(config.init_from))
        adopt_model(config, origin.model, arguments.overrides)
    validate(config)
    refuse_idle_overrides(config, arguments.overrides)
    changes = changed_fields(as_written, config.to_dict())
    return config, {name: new for name, (_, new) in changes.items() if name in arguments.overrides}, origin
