"""Applies `--config.a.b=value` arguments to a config."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ml_collections import ConfigDict

from liveness_jax.config import fields
from liveness_jax.config_fields import idle_fields
from liveness_jax.errors import LivenessError, suggestion
from liveness_jax.files import BOOLEANS
from liveness_jax.models.architecture import VGG_LSTM


def _whole_number(text: str) -> int:
    number = float(text)  # Step counts are often written as 1e5.
    if not number.is_integer():
        raise ValueError(text)
    return int(number)


def _whole_numbers(text: str) -> tuple[int, ...]:
    return tuple(map(_whole_number, text.strip("()[] ").replace(",", " ").split()))


_PARSERS: dict[type, tuple[str, Callable[[str], Any]]] = {
    bool: ("true or false", lambda text: BOOLEANS[text.lower()]),
    int: ("a whole number", _whole_number),
    float: ("a number", float),
    tuple: ("whole numbers, such as 27,36", _whole_numbers),
    str: ("text", str),
}


def apply_overrides(config: ConfigDict, overrides: Mapping[str, str]) -> None:
    """Sets each dotted field from its text, read as that field's type."""
    known = fields(config)
    for name, text in overrides.items():
        *sections, field = name.split(".")
        if name not in known:
            # A right name in the wrong section is nearer than any misspelling.
            candidates = [other for other in known if other.endswith(f".{field}")] or known
            raise LivenessError(f"--config.{name} is not a config field. {suggestion(name, candidates)}")
        section = functools.reduce(ConfigDict.__getitem__, sections, config)
        expected, parse = _PARSERS[section.get_type(field)]
        try:
            section[field] = parse(text)
        except (KeyError, ValueError) as error:
            raise LivenessError(f"--config.{name} takes {expected}, not {text!r}.") from error


def refuse_idle_overrides(config: ConfigDict, names: Collection[str]) -> None:
    """A setting of another model would change nothing, and the run would seem to have used it."""
    for name in idle_fields(fields(config)):
        if name in names:
            backbone = f" and the {config.vgg_lstm.backbone} backbone" if config.family == VGG_LSTM else ""
            raise LivenessError(f"--config.{name} has no effect with the {config.family} family{backbone}.")
    data = config.data
    if "data.clip_frames" in names and data.clip_frames and "nuaa" not in data.name + data.target:
        raise LivenessError("--config.data.clip_frames has no effect on any data but NUAA's numbered stills.")
