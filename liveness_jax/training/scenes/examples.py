"""What each example shows."""

import dataclasses

from numpy.random import Generator

from liveness_jax.data.dataset import Split
from liveness_jax.faces.images import Image
from liveness_jax.training.scenes import camera, props

_CLOSE_UPS, _REFURNISHED, _MISPLACED = 0.15, 0.5, 0.06


@dataclasses.dataclass(frozen=True)
class Mixture:
    simulated_share: float  # Of the attacks that are no close-ups. At 1, no real attack is read.
    augment: bool


class Examples:
    """Each attack type is as likely as another, and within a class each presentation, however long."""

    def __init__(self, split: Split, mixture: Mixture) -> None:
        self._faces, self._mixture = split.faces, mixture
        of_type = split.rows_by_type()
        self._live = of_type.pop("")
        self._attacks = list(of_type.values()) if mixture.simulated_share < 1 else []

    def make(self, rng: Generator, is_live: bool) -> Image:
        augment = self._mixture.augment
        # A card's edges would be out of view, so only real attacks can be shown close up.
        is_close_up = augment and bool(self._attacks) and rng.random() < _CLOSE_UPS
        if is_live:
            scene = self._live_scene(rng)
        elif is_close_up or rng.random() >= self._mixture.simulated_share:
            scene = self._real_attack(rng)
        elif rng.random() < _MISPLACED:
            scene = props.misplaced(rng, self._any_scene(rng))
        else:
            backdrop = self._backdrop(rng, is_furnished=rng.random() < _REFURNISHED)
            scene = props.held_up(rng, self._live_scene(rng), backdrop)
        if augment:
            scene = camera.refilm(rng, scene)
        return camera.close_up(rng, scene) if is_close_up else scene

    def _live_scene(self, rng: Generator) -> Image:
        person = self._draw(rng, self._live)
        # So that pasting alone does not mean an attack.
        if self._mixture.simulated_share and rng.random() < _REFURNISHED:
            return props.seated_before(rng, person, self._backdrop(rng, is_furnished=True))
        return person

    def _backdrop(self, rng: Generator, is_furnished: bool) -> Image:
        backdrop = props.as_backdrop(rng, self._any_scene(rng))
        return props.furnished(rng, backdrop) if is_furnished else backdrop

    def _any_scene(self, rng: Generator) -> Image:
        return self._real_attack(rng) if self._attacks and rng.random() < 0.5 else self._draw(rng, self._live)

    def _real_attack(self, rng: Generator) -> Image:
        return self._draw(rng, self._attacks[rng.integers(len(self._attacks))])

    def _draw(self, rng: Generator, presentations: list[int]) -> Image:
        chosen = presentations[rng.integers(len(presentations))]
        return self._faces[int(self._faces.starts[chosen] + rng.integers(self._faces.counts[chosen]))]
