import shutil

import cv2
import numpy as np
import pytest

from liveness_jax.config import load_config
from liveness_jax.data.sources import load_dataset
from liveness_jax.errors import LivenessError

LISTING = "client_train_normalized.txt"
FIRST = "ClientNormalized/0001/0001_00_00_01_0.bmp"


def load(config, **settings):
    data = load_config(config).data
    data.update(settings)
    return load_dataset(data)


def nuaa(root, **settings):
    return load("nuaa", root=str(root), **settings)


def test_nuaa_is_read_with_its_labels_subjects_and_pixels(nuaa_root):
    dataset = nuaa(nuaa_root)
    train = dataset.splits["train"]
    assert list(dataset.splits) == ["train", "test"]
    assert train.counts() == {"subjects": 3, "live": 12, "attack": 12, "unreadable": 0}
    assert (train.samples[0].name, train.samples[0].subject, train.samples[0].is_live) == (FIRST, "1", True)
    assert train.samples[-1].attack_type == "print"
    assert len({sample.name for sample in train.samples}) == 24, "both classes hold the same file names"
    np.testing.assert_array_equal(train.faces[0, ..., 0], cv2.imread(str(nuaa_root / FIRST), 0))
    assert dataset.pixel_mean() == pytest.approx((train.faces.mean(),))
    assert f"{LISTING} lists 12 images, not 1,743" in dataset.summary()


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace("\\", "/").rstrip(),
        lambda text: "\ufeff" + text.upper().replace("\n", " \r\n\r\n"),
        lambda text: "".join(f"/mirror/ClientNormalized/{line}\n" for line in text.splitlines()),
    ],
)
def test_other_forms_of_the_download_give_the_same_data(nuaa_root, tmp_path, rewrite):
    expected = nuaa(nuaa_root).fingerprint()
    text = (nuaa_root / LISTING).read_text()
    (nuaa_root / LISTING).unlink()
    (nuaa_root / "client_train_Normalized.txt").write_bytes(rewrite(text).encode())
    (nuaa_root / "ClientNormalized/0001/Thumbs.db").touch()
    (nuaa_root / "ClientNormalized/.DS_Store").touch()
    shutil.move(nuaa_root, tmp_path / "téléchargé" / "NUAA" / "NormalizedFace")
    assert nuaa(tmp_path / "téléchargé").fingerprint() == expected


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:2000]), "damaged"),
        (lambda path: cv2.imwrite(str(path), np.zeros((48, 64), np.uint8)), "64 × 48 pixels"),
    ],
)
def test_a_bad_image_is_named_and_the_rest_go_on(nuaa_root, damage, cause):
    whole = nuaa(nuaa_root)
    damage(nuaa_root / FIRST)
    dataset = nuaa(nuaa_root)
    assert f"{FIRST}: {cause}" in dataset.summary()
    assert dataset.fingerprint() != whole.fingerprint()
    np.testing.assert_array_equal(dataset.splits["train"].faces, whole.splits["train"].faces[1:])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda root: (root / "imposter_test_normalized.txt").unlink(),
            "imposter_test_normalized.txt is missing",
        ),
        (lambda root: shutil.rmtree(root / "ClientNormalized"), "ClientNormalized is missing"),
        (lambda root: (root / LISTING).write_text(""), "train set has no usable live image"),
        (lambda root: (root / LISTING).write_text("0001\\a.jpg"), f"{LISTING}, line 1"),
        (
            lambda root: shutil.copy(root / LISTING, root / "client_test_normalized.txt"),
            f"already in {LISTING}",
        ),
        (lambda root: shutil.copytree(root, root.with_name("copy")), "several copies"),
    ],
)
def test_a_broken_copy_is_refused(nuaa_root, damage, message):
    damage(nuaa_root)
    with pytest.raises(LivenessError, match=message):
        nuaa(nuaa_root.parent)


def subjects(split):
    return {sample.subject for sample in split.samples}


def test_held_out_subjects_leave_the_training_set(nuaa_root):
    splits = nuaa(nuaa_root, dev_subjects=1).splits
    assert len(subjects(splits["dev"])) == 1
    assert subjects(splits["train"]) == {"1", "2", "3"} - subjects(splits["dev"])
    with pytest.raises(LivenessError, match="leaves none"):
        nuaa(nuaa_root, dev_subjects=3)


def test_the_demo_is_simulated_repeatable_and_split_by_subject(tmp_path):
    def demo(cache):
        return load("demo", cache=str(tmp_path / cache), demo_subjects=4, face_size=32)

    dataset = demo("first")
    assert dataset.index.simulated
    assert sorted(name for split in dataset.splits.values() for name in subjects(split)) == list("0123")
    assert {sample.attack_type for sample in dataset.splits["test"].samples} == {"", "print", "screen"}
    dataset.splits["dev"].samples[3].path.unlink()
    assert demo("first").fingerprint() == demo("second").fingerprint() == dataset.fingerprint()
