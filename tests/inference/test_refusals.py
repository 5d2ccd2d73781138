"""The report's refusals come from the face cache, and agree with what prediction makes of the files."""

import numpy as np

from liveness_jax.faces.images import encode_image
from liveness_jax.faces.media import Media
from liveness_jax.inference.evidence import ONE_PICTURE, TOO_FEW_FRAMES
from liveness_jax.inference.examination import examine
from liveness_jax.inference.loaded_model import LoadedModel
from liveness_jax.inference.model_folder import open_model
from liveness_jax.inference.refusals import find_refusals
from tests.scenes import frame, scene, swaying, write
from tests.support import load


def test_clips_of_stills_are_refused_for_predictions_reasons_without_being_read_again(demo_run, tmp_path):
    moving, empty = swaying(scene(), 10), frame()
    clips = [moving[:4], [moving[4]] * 4, [moving[5], empty, empty, moving[6]]]
    lists = {
        "client_test": {f"000{who}/000{who}_00_00_03_{n}.jpg": clips[who][n] for who, n in np.ndindex(3, 4)},
        "client_train": {"0004/0004_00_00_01_0.jpg": moving[7]},
        "imposter_train": {"0004/0004_00_00_01_0.jpg": moving[8]},
        "imposter_test": {"0004/0004_00_00_03_0.jpg": moving[9]},
    }
    for listing, pictures in lists.items():
        write(tmp_path / f"{listing}_raw.txt", "\n".join(pictures).encode())
        for name, picture in pictures.items():
            write(tmp_path / f"{listing.partition('_')[0].title()}Raw" / name, encode_image(picture))
    test = load("nuaa_raw", root=tmp_path, clip_frames=4, dev_subjects=0).splits["test"]
    loaded = LoadedModel(open_model(demo_run.folder), 1)
    predicted = [
        examine(loaded, [Media(file.path) for file in sample.files], follows=False).verdict.cause
        for sample in test.samples[:3]
    ]
    for file in tmp_path.rglob("*.jpg"):
        file.unlink()
    cached = find_refusals(test, np.full(len(test.faces), 50.0), loaded)
    assert cached[:3] == ["", ONE_PICTURE, TOO_FEW_FRAMES]
    assert predicted[1:] == cached[1:3] and predicted[0] not in cached[1:3]
