import dataclasses
import json

import jax
import numpy as np
import onnx
import pytest
from flax import traverse_util

from liveness_jax.errors import LivenessError
from liveness_jax.evaluation.scores import read_scores
from liveness_jax.inference import export
from liveness_jax.inference.graphs.features import feature_maps
from liveness_jax.inference.model_folder import read_model
from liveness_jax.models import features
from liveness_jax.models.architecture import FEATURES
from liveness_jax.onnx_graph import Graph, Network, bytes_input, open_session
from tests.support import TINY, all_faces, load, random_faces


def session_of(path):
    return open_session(Network(onnx.load(path), {}), threads=1)


def varied(model, **sizes):
    """Another architecture, with weights that leave no layer idle and some scales negative."""
    model = dataclasses.replace(model, architecture=dataclasses.replace(model.architecture, **sizes))
    blank = jax.eval_shape(lambda: model.module.init(jax.random.key(0), model.module.blank_inputs()))
    rng, weights = np.random.default_rng(0), {}
    for name, leaf in traverse_util.flatten_dict(blank, sep="/").items():
        values = rng.standard_normal(leaf.shape, np.float32) * (2 / np.prod(leaf.shape[:-1])) ** 0.5
        weights[name] = np.float32(np.abs(values) + 0.5 if name.endswith("variance") else values)
    return dataclasses.replace(model, weights=weights)


def test_the_file_alone_gives_the_runs_scores_at_any_batch_size(cli, demo_run, tmp_path):
    assert cli("export", demo_run.folder, tmp_path / "out/model.onnx").status == 0
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["model.onnx"]
    session, faces = (
        session_of(tmp_path / "out/model.onnx"),
        all_faces(load("demo", TINY).splits["test"]),
    )
    written = read_scores(demo_run.folder / "scores/test_frames.csv").values
    for count in (1, len(faces)):
        np.testing.assert_allclose(
            session.run(["score"], {"crops": faces[:count]})[0], written[:count], atol=1e-4
        )
    metadata = session.get_modelmeta().custom_metadata_map
    assert float(metadata["threshold"]) == read_model(demo_run.folder / "model").threshold
    assert json.loads(metadata["preprocessing"])["faces"]["eye_distance"] == 35
    assert metadata["simulated"] == "true"


def test_a_patch_model_masks_its_padding(cli, sequence_run, tmp_path):
    assert cli("export", sequence_run, tmp_path / "model.onnx").status == 0
    session = session_of(tmp_path / "model.onnx")
    patches = random_faces(2 * 5 * 4, 16).reshape(2, 5, 4, 16, 16, 3)
    padded = session.run(None, {"patches": patches, "lengths": np.int32([2, 5])})[0]
    alone = session.run(None, {"patches": patches[:1, :2], "lengths": np.int32([2])})[0]
    assert padded[0] == pytest.approx(alone[0], abs=1e-6)
    assert padded[0] != pytest.approx(padded[1], abs=1e-4)
    assert len(json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])["patch_places"]) == 4


@pytest.mark.parametrize("sizes", [{"kernel": 5, "widths": (16, 7, 9)}, {"stride": 2, "kernel": 2}])
def test_other_lscnn_shapes_match_jax(demo_run, tmp_path, sizes):
    assert (
        export.export_onnx(varied(read_model(demo_run.folder / "model"), **sizes), tmp_path / "a.onnx")
        <= 1e-4
    )


@pytest.mark.parametrize(
    "sizes",
    [
        {"features": "rgb", "bottleneck": "linear", "patch_size": 19},
        {"features": "lbp", "temporal": "mean", "frames": 1},
        {"backbone": "vgg16", "frozen_blocks": 2, "patch_size": 37, "patches": 1, "frames": 2},
    ],
)
def test_other_patch_models_match_jax(sequence_run, tmp_path, sizes):
    assert (
        export.export_onnx(varied(read_model(sequence_run / "model"), **sizes), tmp_path / "a.onnx") <= 1e-4
    )
    (tmp_path / "a.onnx").unlink()


@pytest.mark.parametrize("name", FEATURES)
def test_the_feature_maps_match_jax_where_pixels_tie(name):
    pixels = np.concatenate(
        [random_faces(4, 20), random_faces(4, 20) // 100, random_faces(4, 20) // 128 * 255]
    )
    graph = Graph()
    maps = feature_maps(graph, graph.channels_first("rgb"), name)
    session = open_session(graph.finish("maps", [bytes_input("rgb", *pixels.shape)], {maps: None}), 1)
    ours = session.run(None, {"rgb": pixels})[0].transpose(0, 2, 3, 1)
    np.testing.assert_allclose(ours, features.feature_maps(pixels, name), atol=1e-5)


@pytest.mark.parametrize("error", [2e-4, np.nan])
def test_nothing_is_written_if_the_two_differ(demo_run, tmp_path, monkeypatch, error):
    model, build = read_model(demo_run.folder / "model"), export.build_graph
    bias = {"params/head/logits/bias": model.weights["params/head/logits/bias"] + np.float32([0, error])}
    monkeypatch.setattr(
        export, "build_graph", lambda m: build(dataclasses.replace(m, weights=m.weights | bias))
    )
    (tmp_path / "model.onnx").write_text("earlier")
    with pytest.raises(LivenessError, match="differ by"):
        export.export_onnx(model, tmp_path / "model.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_no_other_kind_of_file_is_overwritten(cli, demo_run):
    assert "must end in .onnx" in cli("export", demo_run.folder, demo_run.folder / "model/model.json").err
