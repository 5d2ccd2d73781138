"""Tests a finished model on other data, which decides nothing: not the crop, the mean or the threshold."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flax import traverse_util
from ml_collections import ConfigDict

from liveness_jax import results
from liveness_jax.config import default_config
from liveness_jax.data.dataset import Dataset
from liveness_jax.data.feeds import feed_for
from liveness_jax.data.sources import index_for_testing, load_dataset
from liveness_jax.errors import LivenessError
from liveness_jax.evaluation.metrics import evaluate
from liveness_jax.evaluation.report import render_report
from liveness_jax.files import write_atomically, write_json
from liveness_jax.inference.model_folder import Model, load_model, read_seen_files, weights_digest
from liveness_jax.run_folder import RunFolder, defining_fields, flatten, new_record
from liveness_jax.training.devices import local_placement
from liveness_jax.training.scoring import score_faces

logger = logging.getLogger(__name__)

_MODELS_OWN = ("family", "faces.", "data.face_size", "vgg_lstm.")


def assess_model(
    name: str, model_folder: Path, config: ConfigDict, overrides: Mapping[str, Any], folder: RunFolder
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Writes a run folder with no model in it, and returns its `config.json` and `metrics.json`."""
    model, seen = load_model(model_folder), read_seen_files(model_folder)
    own = _own_config(model)
    kept = flatten(own)
    for field, given in overrides.items():
        if field.startswith(_MODELS_OWN) and given != kept.get(field):
            needed = f"needs its own, {kept[field]}" if field in kept else "has no such setting"
            raise LivenessError(f"--config.{field} is {given}, but the model {needed}.")
    placement = local_placement(config.training.batch_size)
    index = index_for_testing(config.data, seen)
    if (crop := index.crop_with(model.face_settings)) != model.crop:
        raise LivenessError(
            f"{model_folder} takes crops of the kind {model.crop!r}, and {index.title} gives {crop!r}."
        )
    dataset = load_dataset(index, config, model.face_settings)
    logger.info("%s", dataset.summary())
    dataset.require_both_classes()

    data = dataset.describe()
    data["caveats"] += _caveats(model, dataset, seen)
    tested = own | {"data": config.data.to_dict() | {"face_size": model.face_settings.size}}
    chosen = {field: value for field, value in overrides.items() if field.startswith("data.")}
    record = new_record(f"{model.provenance['name']} on {name}", tested, chosen, data)
    trained_on = {key: model.provenance["data"][key] for key in ("title", "fingerprint")}
    record["model"] = {
        "weights": weights_digest(model_folder),
        "threshold": model.threshold,
        "data": trained_on,
    }
    test = dataset.splits["test"]
    with folder.claim(record):
        feed, batch_size = feed_for(model.module.architecture), config.training.batch_size
        scored = score_faces(model.module, feed, model.variables, test.faces, batch_size, placement)
        scores = results.write_split_scores(folder, dataset, "test", scored)
        metrics = evaluate(None, scores, model.threshold) | {"calibrated": model.calibrated}
        step, pictures = model.provenance["step"], results.middle_face_png(test)
        write_atomically(
            folder.report, render_report(record, metrics, {"test": scores}, [], {}, step, pictures)
        )
        write_json(folder.metrics, metrics)
    return record, metrics


def _own_config(model: Model) -> dict[str, Any]:
    """What the model was trained with, but no paper: its figure is for other data."""
    recipe = traverse_util.unflatten_dict(defining_fields(model.provenance["config"]), sep=".")
    faces = {name: value for name, value in dataclasses.asdict(model.face_settings).items() if name != "size"}
    return recipe | {"faces": faces, "paper": default_config().paper.to_dict()}


def _caveats(model: Model, dataset: Dataset, seen: set[str]) -> list[str]:
    caveats = []
    if model.simulated and not dataset.index.simulated:
        caveats.append("The model was trained on SIMULATED data.")
    if known := sum(entry.source_digest in seen for entry in dataset.splits["test"].faces.entries):
        caveats.append(f"LEAK: test files that the model was trained or tuned on: {known:,}.")
    counts = model.provenance["data"]["counts"]["train"]
    usual = min(
        feed_for(model.module.architecture).frames,
        counts.get("faces", 0) / (counts["live"] + counts["attack"]),
    )
    if short := int((dataset.splits["test"].faces.counts < usual / 2).sum()):
        caveats.append(
            f"Presentations with under half of the {usual:.0f} frames that the model is used to: {short:,}. "
            "An LSTM gives them milder scores, so its threshold may not suit them."
        )
    return caveats
