"""Whether a model that was trained on raw NUAA's first session judges by light, or by familiar faces.

python -m benchmarks.nuaa_light RAW_DIR MODEL [MODEL ...] [--strangers DIR]

Train each model with --config.data.protocol=sessions --config.data.fold=2 --config.data.dev_subjects=0.
This prints its EER on every fifth still of the second session, as filmed and then with simulated light that
makes live faces light and prints dark. With live pictures from other cameras, it also prints the EER of
those against that session's prints. The official test set is never read.
"""

import argparse
import functools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from liveness_jax.config import load_config
from liveness_jax.data.sources import index_for_training
from liveness_jax.evaluation.curves import equal_error_rate
from liveness_jax.faces.boxes import Detector
from liveness_jax.faces.crop import crop_face
from liveness_jax.faces.extraction import open_detector
from liveness_jax.faces.images import read_image
from liveness_jax.faces.media import IMAGE_SUFFIXES
from liveness_jax.faces.settings import FaceSettings
from liveness_jax.inference.model_folder import open_model
from liveness_jax.inference.network import Network
from liveness_jax.storage.model import Model
from liveness_jax.support.threads import map_in_order
from liveness_jax.training.scenes.shots import Shot

EVERY = 5
LIGHT_SKIN, DARK_SKIN = np.array([200, 180, 175]) / 255, np.array([125, 100, 88]) / 255


def shots_in(files: Iterable[Path], detector: Detector) -> list[Shot]:
    """Returns each picture with its largest face, and leaves out those with none."""

    def shot(file: Path) -> Shot | None:
        faces = detector.detect(image := read_image(file, 3), FaceSettings.min_size)
        return Shot(image, max(faces, key=lambda face: face.size)) if faces else None

    return list(filter(None, map_in_order(shot, files)))


def skin_colour(shot: Shot) -> np.ndarray:
    middle = cv2.getRectSubPix(shot.image, [int(shot.face.size / 2)] * 2, shot.face.centre.tolist())
    return middle.mean((0, 1)).clip(5, 250) / 255


def lightened(shot: Shot) -> Shot:
    """Uses a curve, since a gain would burn out the room."""
    powers = np.clip(np.log(LIGHT_SKIN) / np.log(skin_colour(shot)), 0.4, 3)
    return Shot((255 * (shot.image / 255) ** powers).astype(np.uint8), shot.face)


def darkened(shot: Shot) -> Shot:
    return Shot((shot.image * (DARK_SKIN / skin_colour(shot))).clip(0, 255).astype(np.uint8), shot.face)


def scores_of(model: Model, network: Network, shots: Sequence[Shot]) -> np.ndarray:
    """A model of clips gets each still as often as its window has frames."""
    windows = ([crop_face(shot.image, shot.face, model.face_settings)] * model.feed.frames for shot in shots)
    return np.array(list(map_in_order(network.score_presentation, windows)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", help="the folder that holds client_train_raw.txt")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--strangers", type=Path, help="the pictures in its folders named live are used")
    arguments = parser.parse_args()
    data = load_config("nuaa_raw").data
    data.update(root=arguments.root, protocol="sessions", fold=2, dev_subjects=0)
    stills = index_for_training(data).splits["test"][::EVERY]
    others = sorted(arguments.strangers.rglob("live/*")) if arguments.strangers else []

    @functools.cache
    def groups(detector_name: str) -> dict[str, list[Shot]]:
        find = functools.partial(shots_in, detector=open_detector(detector_name))
        live, prints = (find(s.path for s in stills if s.is_live == wanted) for wanted in (True, False))
        return {
            "live": live,
            "prints": prints,
            "light live": [*map(lightened, live)],
            "dark prints": [*map(darkened, prints)],
            "strangers": find(file for file in others if file.suffix.lower() in IMAGE_SUFFIXES),
        }

    pairs = {"as filmed": ("live", "prints"), "light swapped": ("light live", "dark prints")}
    pairs |= {"strangers": ("strangers", "prints")} if others else {}
    for name in arguments.models:
        network = Network(model := open_model(name), 1)
        scores = {
            key: scores_of(model, network, own) for key, own in groups(model.face_settings.detector).items()
        }
        rates = {key: round(100 * equal_error_rate(scores[a], scores[b]), 1) for key, (a, b) in pairs.items()}
        print(json.dumps({"model": name} | rates), flush=True)


if __name__ == "__main__":
    main()
