"""A family is one kind of model: its config fields, crop, feed, module, stages and line in the report.

To add your own, subclass `Family` as `examples/own_model.py` does. The built-in families import JAX only
inside their methods, so that configs are checked at once and `prepare` needs no JAX.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from liveness_jax.data.dataset import Dataset
from liveness_jax.data.feeds import FaceFeed, Feed
from liveness_jax.faces.settings import RESAMPLINGS, FaceSettings
from liveness_jax.storage.pretrained import Pretrained
from liveness_jax.support.fields import FRACTION, NOT_NEGATIVE, POSITIVE, STEPS, Field, Rule, between, one_of
from liveness_jax.training.scenes.simulator import Simulation

if TYPE_CHECKING:
    from flax import linen as nn

    from liveness_jax.evaluation.report import Section
    from liveness_jax.evaluation.scores import Scores
    from liveness_jax.training.loop import Trained
    from liveness_jax.training.stage import Setup, Stage

Architecture = dict[str, Any]

MARGIN = Field("faces.margin", FaceSettings.margin, between(0, 2), fixed=True)
EYE_CROP_FIELDS = (
    Field("data.face_size", FaceSettings.size, between(16, 512), fixed=True),
    Field("faces.eye_distance", FaceSettings.eye_distance, between(8, 96), fixed=True),
    Field("faces.resampling", FaceSettings.resampling, one_of(*RESAMPLINGS), fixed=True),
    MARGIN,
)


def scene_fields() -> tuple[Field, ...]:
    """Declares the `scenes` section. With examples, training takes them from the simulator."""

    def is_on(values: Mapping[str, Any]) -> bool:
        return values["scenes.examples"] > 0

    return (
        Field("scenes.examples", 0, between(0, 2**26)),
        Field("scenes.simulated_share", 0.8, between(0, 1), applies=is_on),
        Field("scenes.only_edges_tell", False, applies=is_on),
        Field("scenes.rooms", "", defines_run=False, applies=is_on),  # Its pictures count in the fingerprint.
    )


def stage_fields(name: str, **defaults: Any) -> tuple[Field, ...]:
    """Declares the config section of a stage, as in `stage_fields("mine", steps=500, schedule="cosine")`."""
    rules: dict[str, tuple[Any, Rule]] = {
        "steps": (1000, STEPS),
        "optimizer": ("adam", one_of("adam", "adamw", "sgd")),
        "learning_rate": (1e-4, POSITIVE),
        "schedule": ("constant", one_of("constant", "cosine")),
        "warm_up_steps": (0, NOT_NEGATIVE),
        "output_speed": (1.0, POSITIVE),
        "weight_decay": (0.0, FRACTION),
        "label_smoothing": (0.0, between(0, 0.49)),
        "weight_averaging": (0.0, FRACTION),
    }
    if unknown := defaults.keys() - rules.keys():
        raise TypeError(f"A stage has no field {min(unknown)}.")
    return tuple(
        Field(f"{name}.{key}", type(usual)(defaults.get(key, usual)), rule, may_grow=key == "steps")
        for key, (usual, rule) in rules.items()
    )


class FinishedRun(NamedTuple):
    """What a family gets to draw its own sections of the report from."""

    dataset: Dataset
    stages: Mapping[str, "Stage"]
    trained: Mapping[str, "Trained"]
    score_test_set: Callable[[str], list["Scores"]]  # By each net of the stage with that name.
    scores_folder: Path


class Family:
    """A subclass needs only `name`, `fields` and `module`.

    By default it trains one stage, of its own name.
    """

    name: str
    fields: Sequence[Field] = EYE_CROP_FIELDS
    when_fine_tuning: ClassVar[Mapping[str, Any]] = {}  # The values that some fields must have then.

    def module(self, architecture: Architecture) -> "nn.Module":
        """Returns the Flax module of a finished model. It keeps to `layers/contract.py`."""
        raise NotImplementedError

    def architecture(self, config: ConfigDict) -> Architecture:
        """Returns what `module` needs from the config. It is stored with the model as JSON."""
        names = [field.name.partition(".") for field in self.fields if field.fixed]
        return {key: config[section][key] for section, _, key in names if section == self.name}

    def measure(self, dataset: Dataset) -> Architecture:
        """Returns what `module` needs from the training data, such as its mean. Fine-tuning keeps it."""
        return {}

    def check(self, config: ConfigDict) -> None:
        """Raises LivenessError if fields that are each allowed do not fit together."""

    def face_settings(self, config: ConfigDict) -> FaceSettings:
        faces = config.faces
        view = faces.eye_distance, faces.margin, faces.resampling
        return FaceSettings(config.data.face_size, faces.detector, faces.min_size, *view)

    def feed(self, config: ConfigDict) -> Feed:
        return FaceFeed()

    def simulation(self, config: ConfigDict) -> Simulation | None:
        """Returns how the simulator makes the training examples, or None if they are taken as they are."""
        if not any(field.name == "scenes.examples" for field in self.fields) or not config.scenes.examples:
            return None
        scenes = config.scenes
        return Simulation(
            scenes.examples,
            scenes.simulated_share,
            config.training.augment,
            scenes.rooms,
            scenes.only_edges_tell,
        )

    def pretrained(self, config: ConfigDict) -> Pretrained | None:
        """Returns the weights that the first stage inherits."""
        return None

    def stages(self, setup: "Setup") -> list["Stage"]:
        """Returns the stages in order. The last one's variables become the model."""
        return [setup.stage(self.name)]

    def describe(self, recipe: Mapping[str, Any]) -> str:
        """Returns the model's line in the report, from the config's values by dotted name."""
        return self.name

    def report_sections(self, run: FinishedRun) -> list["Section"]:
        return []

    def setup(
        self, config: ConfigDict, measured: Architecture, channels: int = 3, domains: int = 1
    ) -> "Setup":
        """Returns the argument of `stages`, for crops with so many colour channels, from so many domains."""
        from liveness_jax.training.stage import Setup

        architecture, feed = self.architecture(config) | measured, self.feed(config)
        settings, module = self.face_settings(config), self.module(architecture)
        blank = feed.inputs([[np.zeros((*settings.shape, channels), np.uint8)]], 1)
        return Setup(
            config, self.name, architecture, module, settings, feed, blank, self.simulation(config), domains
        )
