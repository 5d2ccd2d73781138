"""The one training loop. It never asks which model it has."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import jax
import numpy as np
from tqdm import tqdm

from liveness_jax.data.dataset import Split
from liveness_jax.errors import LivenessError
from liveness_jax.models.contract import Variables
from liveness_jax.training.checkpoints import Checkpoints, Progress
from liveness_jax.training.devices import Placement
from liveness_jax.training.loader import stage_batches
from liveness_jax.training.scoring import score_faces
from liveness_jax.training.selection import better_of, judge
from liveness_jax.training.stages import Stage
from liveness_jax.training.step import TrainMetrics, compile_train_step, initial_state

logger = logging.getLogger(__name__)


class Writer(Protocol):
    """The part of CLU's `MetricWriter` that the loop uses; importing that one loads TensorFlow."""

    def write_scalars(self, step: int, scalars: Mapping[str, float]) -> None: ...

    def flush(self) -> None: ...


class NoWriter:
    def write_scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        pass

    def flush(self) -> None:
        pass


@dataclasses.dataclass(frozen=True)
class Trained:
    variables: Variables  # The best on development data, or without any the last.
    step: int  # Of those variables; the latest, if stacked nets kept different ones.
    history: dict[str, list[list[float]]]


def train_stage(
    stage: Stage,
    previous: Variables,
    train: Split,
    dev: Split | None,
    checkpoint_folder: Path,
    writer: Writer,
    placement: Placement,
) -> Trained:
    settings = stage.settings
    checkpoints = Checkpoints(checkpoint_folder)
    progress = _resume_or_start(stage, previous, checkpoints, placement)
    train_step = compile_train_step(stage, placement)
    take_metrics = jax.jit(
        lambda kept: (kept.compute(), TrainMetrics.empty()), out_shardings=placement.replicated
    )
    batches = stage_batches(stage, train, placement.share(settings.batch_size))
    if progress.loader_position:
        batches.set_state(progress.loader_position)
    done = int(progress.state.step)
    is_silent = done == stage.steps or jax.process_index() > 0
    bar = tqdm(desc=stage.name, initial=done, total=stage.steps, unit="step", disable=is_silent)

    def is_due(step: int, period: int) -> bool:
        return step % period == 0 or step == stage.steps

    def require_finite(step: int, what: str, arrays: object) -> None:
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(arrays)):
            raise _divergence(stage, step, what, checkpoints)

    def record(step: int, scalars: Mapping[str, float]) -> None:
        writer.write_scalars(step, scalars)
        for name, value in scalars.items():
            progress.history.setdefault(name, []).append([step, value])
        latest = {name: curve[-1][1] for name, curve in progress.history.items()}
        bar.set_postfix({name: latest[name] for name in ("train/loss", "dev/eer") if name in latest}, False)

    with bar, contextlib.closing(batches):
        loss = None
        for step in range(done + 1, stage.steps + 1):
            earlier_loss = loss
            progress.state, loss = train_step(progress.state, next(batches))
            # One step behind, so that the devices have work while the host waits.
            require_finite(step - 1, "loss", earlier_loss)

            if is_due(step, settings.log_every):
                require_finite(step, "loss", loss)
                averages, empty = take_metrics(progress.state.metrics)
                record(step, {f"train/{name}": float(value) for name, value in averages.items()})
                progress.state = progress.state.replace(metrics=empty)

            if dev and is_due(step, settings.validate_every):
                variables = progress.state.variables
                scores = score_faces(
                    stage.module,
                    stage.feed,
                    variables,
                    dev.faces,
                    settings.batch_size,
                    placement,
                    settings.validate_frames,
                )
                require_finite(step, "development score", scores)
                candidate = judge(variables, step, scores.presentations, dev.is_live)
                progress.best = better_of(progress.best, candidate) if progress.best else candidate
                record(
                    step, {"dev/eer": candidate.eer.mean().item(), "dev/loss": candidate.loss.mean().item()}
                )

            if is_due(step, settings.checkpoint_every):
                # An update can overflow while the loss that led to it is still finite.
                require_finite(step, "model", progress.state)
                progress.loader_position = batches.get_state()
                writer.flush()
                checkpoints.save(progress)
            bar.update()

    if progress.best:
        return Trained(progress.best.variables, int(progress.best.step.max()), progress.history)
    return Trained(jax.device_get(progress.state.variables), stage.steps, progress.history)


def _resume_or_start(
    stage: Stage, previous: Variables, checkpoints: Checkpoints, placement: Placement
) -> Progress:
    start = jax.jit(functools.partial(initial_state, stage), out_shardings=placement.replicated)
    if checkpoints.latest_step is None:
        return Progress(start(previous))
    logger.info("%s: resuming from step %d of %d.", stage.name, checkpoints.latest_step, stage.steps)
    return checkpoints.restore(start.eval_shape(previous))


def _divergence(stage: Stage, step: int, what: str, checkpoints: Checkpoints) -> LivenessError:
    kept = "This stage had no checkpoint yet."
    if checkpoints.latest_step is not None:
        kept = f"The last good checkpoint is kept in {checkpoints.folder / str(checkpoints.latest_step)}."
    return LivenessError(
        f"{stage.name} diverged: non-finite {what} at step {step}. {kept} "
        f"Try a lower --config.{stage.name}.learning_rate in a new --workdir."
    )
