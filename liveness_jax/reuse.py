"""Taking a finished model to other data, to test it there or to train it further."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from liveness_jax.config import default_config, fields
from liveness_jax.config_fields import defining_fields
from liveness_jax.data.dataset import Dataset
from liveness_jax.data.index import Index
from liveness_jax.errors import LivenessError
from liveness_jax.inference.model import Model
from liveness_jax.inference.model_folder import Seen, find_model, load_model, read_seen_files, weights_digest
from liveness_jax.models.architecture import LSCNN

# They steer training and change no shape, so a fine-tuning config chooses its own.
_TRAINING_CHOICES = ("dropout", "norm_decay", "frozen_blocks")


@dataclasses.dataclass(frozen=True)
class Origin:
    """A model with what its folder says about it."""

    folder: Path
    model: Model
    seen: Seen
    digest: str

    @classmethod
    def load(cls, given: Path) -> "Origin":
        folder = find_model(given.expanduser())
        return cls(folder, load_model(folder), read_seen_files(folder), weights_digest(folder))

    @property
    def variables(self) -> dict[str, Any]:
        return self.model.variables

    def require_same_crops(self, index: Index) -> None:
        if (crop := index.crop_with(self.model.face_settings)) != self.model.crop:
            raise LivenessError(
                f"{self.folder} takes crops of the kind {self.model.crop!r}, "
                f"and {index.title} gives {crop!r}."
            )

    def leak_caveats(self, dataset: Dataset) -> list[str]:
        seen = self.seen.all
        known = sum(entry.source_digest in seen for entry in dataset.splits["test"].faces.entries)
        return [f"LEAK: test files that the model was trained or tuned on: {known:,}."] if known else []

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.model.provenance["name"],
            "weights": self.digest,
            "threshold": self.model.threshold,
            "data": {key: self.model.provenance["data"][key] for key in ("title", "fingerprint")},
        }


def refuse_changes(overrides: Mapping[str, Any], kept: Mapping[str, Any], owned: tuple[str, ...]) -> None:
    """Of the fields that start with one of `owned`."""
    for field, given in overrides.items():
        if field.startswith(owned) and given != kept.get(field):
            needed = f"needs its own, {kept[field]}" if field in kept else "has no such setting"
            raise LivenessError(f"--config.{field} is {given}, but the model {needed}.")


def adopt_model(config: ConfigDict, model: Model, typed: Mapping[str, str]) -> None:
    """Gives a config the model's network and crops. `typed` names the fields set on the command line."""
    given, section = fields(config), "model" if model.family == LSCNN else model.family
    sizes, faces = dataclasses.asdict(model.architecture), dataclasses.asdict(model.face_settings)
    own = {f"{section}.{name}": value for name, value in sizes.items() if name not in _TRAINING_CHOICES}
    own |= {f"faces.{name}": value for name, value in faces.items()} | {"family": model.family}
    own.pop("faces.size")
    if model.family == LSCNN:
        own |= {"data.face_size": own.pop("model.input_size"), "local_pretraining": False}
    refuse_changes({name: given[name] for name in typed}, own, tuple(own))
    if config.family != model.family:
        # Then its `training` section is for another network, and it may have no recipe for this one.
        untouched = [name for name, value in fields(default_config()).items() if given[name] == value]
        steering = (section, model.family)
        open_fields = {
            n for n in given if n.startswith("training.") or (n in untouched and n.startswith(steering))
        }
        trained_with = defining_fields(model.provenance["config"]).items()
        own = {n: value for n, value in trained_with if n in open_fields - typed.keys()} | own
    config.update_from_flattened_dict(own)
    config.paper.update(default_config().paper.to_dict())  # Its figure is for another recipe.
