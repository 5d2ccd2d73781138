"""The whole experiment, top to bottom: train, score, evaluate, and write the model and report."""

import logging
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from liveness_jax import results
from liveness_jax.config import architecture_of
from liveness_jax.data.dataset import Dataset
from liveness_jax.evaluation.metrics import evaluate
from liveness_jax.evaluation.report import render_report
from liveness_jax.evaluation.scores import write_scores
from liveness_jax.files import write_atomically, write_json
from liveness_jax.inference.model_folder import Model, save_model
from liveness_jax.models.contract import Variables
from liveness_jax.models.pretrained import Pretrained
from liveness_jax.run_folder import RunFolder, defining_fields, new_record
from liveness_jax.training.devices import Placement, local_placement
from liveness_jax.training.loop import Trained, train_stage
from liveness_jax.training.scoring import Scored, score_faces
from liveness_jax.training.stages import PATCHNETS, Stage, plan_stages
from liveness_jax.training.tensorboard import open_writer

logger = logging.getLogger(__name__)


def run_experiment(
    name: str,
    config: ConfigDict,
    overrides: Mapping[str, Any],
    dataset: Dataset,
    pretrained: Pretrained | None,
    folder: RunFolder,
) -> dict[str, Any]:
    """Starts or resumes the run in `folder`, and returns the content of its `metrics.json`."""
    placement = local_placement(config.training.batch_size)
    stages = {s.name: s for s in plan_stages(config, architecture_of(config), dataset.pixel_mean())}
    *_, final = stages.values()
    record = new_record(name, config.to_dict(), overrides, dataset.describe())
    record["pretrained"] = pretrained.digest if pretrained else None

    with folder.claim(record):
        trained = _train(stages, pretrained.layers if pretrained else {}, dataset, folder, placement)

        def score(stage: Stage, split: str) -> Scored:
            variables, faces = trained[stage.name].variables, dataset.splits[split].faces
            return score_faces(
                stage.module, stage.feed, variables, faces, stage.settings.batch_size, placement
            )

        logger.info("Scoring, and writing the report.")
        scores = {
            split: results.write_split_scores(folder, dataset, split, score(final, split))
            for split in dataset.splits
            if split != "train"
        }
        patch_scores = []
        if PATCHNETS in stages:
            for patch, values in enumerate(score(stages[PATCHNETS], "test").presentations, 1):
                patch_scores.append(results.presentation_scores(dataset, "test", values))
                write_scores(folder.patch_scores(patch), patch_scores[-1])
        metrics = evaluate(scores.get("dev"), scores["test"])

        model = Model(
            final.module,
            trained[final.name].variables,
            dataset.index.crop_with(dataset.face_settings),
            dataset.face_settings,
            metrics["threshold"],
            metrics["calibrated"],
            metrics["simulated"],
            _provenance(record, trained[final.name].step),
        )
        save_model(folder.model, model, seen=dataset.source_digests("train", "dev"))
        histories = {stage: result.history for stage, result in trained.items()}
        report = render_report(
            record,
            metrics,
            scores,
            patch_scores,
            histories,
            trained[final.name].step,
            test_png=results.middle_face_png(dataset.splits["test"]),
        )
        write_atomically(folder.report, report)
        write_json(folder.metrics, metrics)  # Last, so that it marks a finished run.
    return metrics


def _train(
    stages: Mapping[str, Stage],
    previous: Variables,
    dataset: Dataset,
    folder: RunFolder,
    placement: Placement,
) -> dict[str, Trained]:
    train, dev = dataset.splits["train"], dataset.splits.get("dev")
    trained = {}
    for name, stage in stages.items():
        curves = folder.tensorboard / (f"{name}-simulated" if dataset.index.simulated else name)
        with open_writer(curves) as writer:
            trained[name] = train_stage(
                stage, previous, train, dev, folder.checkpoints(name), writer, placement
            )
        previous = trained[name].variables
    return trained


def _provenance(record: Mapping[str, Any], step: int) -> dict[str, Any]:
    """Without any path, since models get passed on."""
    return {
        "name": record["name"],
        "config": defining_fields(record["config"]),
        "pretrained": record["pretrained"],
        "step": step,
        "data": {key: record["data"][key] for key in ("title", "fingerprint", "counts", "warnings")},
        "versions": record["versions"],
    }
