"""Orbax checkpoints that hold all a stage needs to go on as if it had never stopped."""

import dataclasses
import textwrap
from pathlib import Path
from typing import Any

import orbax.checkpoint as ocp

from liveness_jax.errors import LivenessError
from liveness_jax.training.selection import Candidate
from liveness_jax.training.step import TrainState

KEPT = 2


@dataclasses.dataclass
class Progress:
    state: TrainState
    best: Candidate | None = None
    history: dict[str, list[list[float]]] = dataclasses.field(default_factory=dict)
    loader_position: dict[str, Any] | None = None


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        options = ocp.CheckpointManagerOptions(
            max_to_keep=KEPT, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    @property
    def latest_step(self) -> int | None:
        return self._manager.latest_step()

    def save(self, progress: Progress) -> None:
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(progress.state),
            loader=ocp.args.JsonSave(progress.loader_position),
            history=ocp.args.JsonSave(progress.history),
            **({"best": ocp.args.StandardSave(progress.best)} if progress.best else {}),
        )
        try:
            self._manager.save(int(progress.state.step), args=items)
        except ValueError as error:  # TensorStore's word for a full disk, among others.
            raise LivenessError(f"{self.folder}: a checkpoint could not be written. {error}") from error

    def restore(self, target: TrainState) -> Progress:
        """`target` gives shapes and shardings, so that a run can resume on other devices."""
        folder = self.folder / str(self.latest_step)
        items = ocp.args.Composite(
            state=ocp.args.StandardRestore(target),
            loader=ocp.args.JsonRestore(),
            history=ocp.args.JsonRestore(),
        )
        try:
            saved = self._manager.restore(self.latest_step, args=items)
            best = None
            if "dev/eer" in saved["history"]:
                # It holds NumPy arrays, which belong to no device and need no target.
                items = ocp.args.Composite(best=ocp.args.StandardRestore())
                best = Candidate(**self._manager.restore(self.latest_step, args=items)["best"])
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            raise LivenessError(
                f"{folder} could not be read ({textwrap.shorten(str(error), 200)}). If it is damaged, "
                "move it elsewhere, and the same command resumes from the checkpoint before it."
            ) from error
        return Progress(saved["state"], best, saved["history"], saved["loader"])
