"""How often the face that we choose in a raw NUAA image is the one that its authors cropped.

python -m benchmarks.nuaa_faces RAW_DIR NORMALIZED_DIR [--sheet FILE.png]

Their normalized crop is sought in the whole image by correlation, with no detector. An image counts if the
best match's centre lies in our box. So a wrong match, or a missing crop, counts against us. The sheet
shows every disagreement, with our box and a dot on the match.
"""

import argparse
import collections
import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import joblib
import numpy as np
from tqdm import tqdm

from liveness_jax.config import default_config
from liveness_jax.data.index import Sample
from liveness_jax.data.readers import nuaa
from liveness_jax.faces.extraction import open_detector
from liveness_jax.faces.images import Image, encode_image, read_image
from liveness_jax.faces.settings import FaceSettings
from liveness_jax.faces.tracking import search

SHRINK, SHEET_COLUMNS = 4, 12
CROP_SIDES = np.geomspace(64, 400, 16)  # In the raw image.
TILTS = (-24, -12, 0, 12, 24)  # The crops were turned upright.


def samples_of(release: nuaa.Release, root: str) -> dict[tuple[bool, str], Sample]:
    settings = default_config().data
    settings.root = root
    return {(s.is_live, Path(s.name).stem): s for s in nuaa.index_nuaa(release, settings).samples}


def locate(crop: Image, image: Image) -> np.ndarray:
    """The centre of the best match. Edges are compared, since smooth light correlates with anything."""

    def edges(grey: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        small = cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(small, (0, 0), 1) - cv2.GaussianBlur(small, (0, 0), 3)

    height, width, _ = image.shape
    scene = edges(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (width // SHRINK, height // SHRINK))
    # Without grain, correlation with a blown-out wall is 0 / 0.
    scene += np.random.default_rng(0).normal(0, 0.02, scene.shape).astype(np.float32)
    matches = []
    for angle, side in itertools.product(TILTS, np.round(CROP_SIDES / SHRINK).astype(int).tolist()):
        turn = cv2.getRotationMatrix2D((len(crop) / 2,) * 2, angle, 1)
        template = edges(
            cv2.warpAffine(crop, turn, crop.shape[:2], borderMode=cv2.BORDER_REPLICATE), (side, side)
        )
        _, best, _, corner = cv2.minMaxLoc(cv2.matchTemplate(scene, template, cv2.TM_CCOEFF_NORMED))
        # A small template correlates well by chance.
        matches.append((best * side**0.5, SHRINK * (np.array(corner) + side / 2)))
    return max(matches, key=lambda match: match[0])[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw")
    parser.add_argument("normalized")
    parser.add_argument("--sheet", type=Path)
    arguments = parser.parse_args()
    raw, normalized = samples_of(nuaa.RAW, arguments.raw), samples_of(nuaa.NORMALIZED, arguments.normalized)
    detector, disagreements = open_detector("mtcnn"), {}

    def outcome(key: tuple[bool, str]) -> str:
        image = read_image(raw[key].path, 3)
        if not (faces := search(detector, image, FaceSettings.min_size)):
            return "no_face"
        if key not in normalized:
            return "no_reference"
        centre, box = locate(read_image(normalized[key].path, 1), image), faces[0].box
        if (box[:2] <= centre).all() and (centre <= box[2:]).all():
            return "presented"
        image = image.copy()
        cv2.rectangle(image, box[:2].astype(int).tolist(), box[2:].astype(int).tolist(), (0, 255, 0), 5)
        cv2.circle(image, centre.astype(int).tolist(), 14, (255, 0, 0), cv2.FILLED)
        disagreements[key] = cv2.resize(image, (144, 108), interpolation=cv2.INTER_AREA)
        return "elsewhere"

    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        outcomes = collections.Counter(tqdm(pool.map(outcome, raw), total=len(raw), unit="image"))
    if arguments.sheet and (tiles := [disagreements[key] for key in sorted(disagreements)]):
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % SHEET_COLUMNS)
        rows = [
            np.hstack(tiles[start : start + SHEET_COLUMNS]) for start in range(0, len(tiles), SHEET_COLUMNS)
        ]
        arguments.sheet.write_bytes(encode_image(np.vstack(rows)))
    print(json.dumps({"images": len(raw), **outcomes, "share": round(outcomes["presented"] / len(raw), 4)}))


if __name__ == "__main__":
    main()
