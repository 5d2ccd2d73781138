"""Each robust config keeps its paper's network, and changes what that is shown."""

import jax
import numpy as np
import pytest

from liveness_jax.config import load_config
from tests.support import setup_of, stages_of

PAPERS = ["nuaa_raw", "nuaa_vgg_lstm"]


@pytest.mark.parametrize("paper", PAPERS)
def test_it_has_its_papers_layers_and_stages(paper):
    faithful, robust = (stages_of(load_config(name)) for name in (paper, f"{paper}_robust"))
    assert [(s.name, s.module) for s in robust] == [(s.name, s.module) for s in faithful]


@pytest.mark.parametrize("paper", PAPERS)
def test_only_the_robust_config_sees_wide_scenes_in_which_edges_tell(paper):
    faithful, robust = (setup_of(load_config(name)) for name in (paper, f"{paper}_robust"))
    assert faithful.simulation is None and not faithful.face_settings.needs_surroundings
    assert robust.simulation.only_edges_tell and robust.simulation.refilms
    assert robust.face_settings.needs_surroundings


def test_the_lstms_output_layer_alone_learns_faster():
    config = load_config("nuaa_vgg_lstm_robust")
    config.vgg_lstm.backbone = "compact"
    (stage,) = stages_of(config)
    shapes = jax.eval_shape(stage.module.init, jax.random.key(0), stage.blank_inputs)["params"]
    ones = jax.tree.map(lambda leaf: np.ones(leaf.shape, np.float32), shapes)
    updates = jax.jit(lambda ones: stage.optimizer.update(ones, stage.optimizer.init(ones), ones)[0])(ones)
    output, other = (updates["head"][layer]["bias"][0] for layer in ("output", "bottleneck"))
    assert output / other == pytest.approx(config.vgg_lstm.output_speed)
