"""The pure training step. A module's logits may have leading axes, one entry for each stacked net."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from clu import metrics as clu_metrics
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, UInt8

from liveness_jax.models.lscnn import Variables, liveness_score
from liveness_jax.training.devices import Placement
from liveness_jax.training.stages import Stage

TrainMetrics = clu_metrics.Collection.create(
    loss=clu_metrics.Average.from_output("loss"), error=clu_metrics.Average.from_output("error")
)


class Batch(NamedTuple):
    faces: UInt8[ArrayLike, "batch size size channels"]
    is_live: Bool[ArrayLike, "batch"]


class TrainState(struct.PyTreeNode):
    step: Array
    variables: Variables
    optimizer_state: optax.OptState
    metrics: Any  # `TrainMetrics` since they were last written.


def initial_state(stage: Stage, previous: Variables) -> TrainState:
    variables = stage.initialise(previous)
    optimizer_state = stage.optimizer.init(variables["params"])
    return TrainState(jnp.zeros((), jnp.int32), variables, optimizer_state, TrainMetrics.empty())


def cross_entropy(
    scores: Float[ArrayLike, "*nets batch"], is_live: Bool[ArrayLike, "batch"]
) -> Float[Array, "*nets"]:
    """Of the two-way softmax, which is the sigmoid of the score."""
    return optax.sigmoid_binary_cross_entropy(jnp.asarray(scores), jnp.asarray(is_live)).mean(-1)


def train_step(stage: Stage, state: TrainState, batch: Batch) -> tuple[TrainState, Float[Array, ""]]:
    # From the step alone, so that a resumed run draws the same masks.
    dropout_key = jax.random.fold_in(jax.random.key(stage.dropout_seed), state.step)

    def objective(params: Variables) -> tuple[Array, tuple[Array, Array, Variables]]:
        logits, statistics = stage.module.apply(
            {**state.variables, "params": params},
            batch.faces,
            train=True,
            rngs={"dropout": dropout_key},
            mutable="batch_stats",
        )
        scores = liveness_score(logits)
        losses = cross_entropy(scores, batch.is_live)
        # A sum, so that each stacked net gets the gradient that it would get alone.
        return losses.sum(), (losses.mean(), scores, dict(statistics))

    params = state.variables["params"]
    gradients, (loss, scores, statistics) = jax.grad(objective, has_aux=True)(params)
    updates, optimizer_state = stage.optimizer.update(gradients, state.optimizer_state, params)
    variables = {**state.variables, **statistics, "params": optax.apply_updates(params, updates)}
    error = jnp.mean((scores >= 0) != batch.is_live)
    metrics = state.metrics.merge(TrainMetrics.single_from_model_output(loss=loss, error=error))
    return TrainState(state.step + 1, variables, optimizer_state, metrics), loss


def compile_train_step(
    stage: Stage, placement: Placement
) -> Callable[[TrainState, Batch], tuple[TrainState, Float[Array, ""]]]:
    """XLA computes what one device would, so batch statistics span the whole batch."""
    return jax.jit(
        functools.partial(train_step, stage),
        in_shardings=(placement.replicated, placement.split_batch),
        out_shardings=placement.replicated,
        donate_argnums=0,
    )
