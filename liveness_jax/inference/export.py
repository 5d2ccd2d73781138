"""One ONNX file, written only if it gives the scores that JAX does."""

import json
from pathlib import Path

import cv2
import jax
import numpy as np
from onnx import checker, helper

from liveness_jax import __version__
from liveness_jax.data.demo import optics, portraits
from liveness_jax.errors import LivenessError
from liveness_jax.faces.crop import CENTRE_BELOW_EYES
from liveness_jax.faces.images import Image
from liveness_jax.faces.patches import fixed_places
from liveness_jax.files import write_atomically
from liveness_jax.inference.model import Model
from liveness_jax.inference.scorer import build_graph, named_inputs
from liveness_jax.models.architecture import SequenceArchitecture
from liveness_jax.models.contract import liveness_score
from liveness_jax.onnx_graph import Network, open_session
from liveness_jax.threads import threads_for_each

TOLERANCE = 1e-4
_PEOPLE, _SCENE_SIZE = 3, 192


def export_onnx(model: Model, path: Path) -> float:
    """Returns the largest difference from JAX."""
    if path.suffix.lower() != ".onnx":
        raise LivenessError(f"{path}: the name must end in .onnx.")
    graph = build_graph(model).whole()
    graph.producer_name, graph.producer_version = "liveness_jax", __version__
    graph.doc_string = "The log-odds that a face is live. It is live if the score is at least the threshold."
    helper.set_model_props(graph, _metadata(model))
    checker.check_model(graph)

    session, differences = open_session(Network(graph, {}), threads_for_each(1)), []
    for windows in _trial_batches(model):
        longest = max(map(len, windows))
        (ours,) = session.run(None, named_inputs(model.feed.inputs(windows, longest)))
        if model.is_grey:
            windows = [[cv2.cvtColor(face, cv2.COLOR_RGB2GRAY)[..., None] for face in w] for w in windows]
        with jax.default_device(jax.devices("cpu")[0]):  # A GPU's products have fewer bits.
            logits = jax.jit(model.module.apply)(model.variables, model.feed.inputs(windows, longest))
            differences += np.abs(ours - np.asarray(liveness_score(logits))).tolist()
    difference = float(np.max(differences))
    if not difference <= TOLERANCE:
        raise LivenessError(
            f"ONNX Runtime and JAX differ by {difference:.2g}, and the limit is {TOLERANCE:g}. "
            f"{path} was not written."
        )
    write_atomically(path, graph.SerializeToString())
    return difference


def _metadata(model: Model) -> dict[str, str]:
    description = model.describe()
    preprocessing = description["preprocessing"]
    if isinstance(model.architecture, SequenceArchitecture):
        preprocessing["patch_places"] = fixed_places(model.architecture.patches).tolist()
    elif preprocessing["faces"]:
        preprocessing["centre_below_eyes"] = CENTRE_BELOW_EYES
    description["fewest_frames"] = model.fewest_frames
    return {
        name: value if isinstance(value, str) else json.dumps(value) for name, value in description.items()
    }


def _trial_batches(model: Model) -> list[list[list[Image]]]:
    """Simulated faces, prints and screens, and a flat crop for the ties. Batches and lengths vary."""
    rng, frames, side = np.random.default_rng(0), model.feed.frames, model.face_settings.size or _SCENE_SIZE
    clips: list[list[Image]] = []
    for _ in range(_PEOPLE):
        scene = portraits.pose(rng, portraits.draw_person(rng, _SCENE_SIZE))
        for shown in (scene, optics.print_on_paper(rng, scene), optics.show_on_screen(rng, scene)):
            filmed = optics.film(rng, shown, 1 + len(clips) % min(frames, 3))
            clips.append([cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA) for image in filmed])
    flat = np.full((side, side, 3), 128, np.uint8)
    return [[*clips, [flat]], [(clips[0] * frames)[:frames]]]
