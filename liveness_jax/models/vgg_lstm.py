"""A patch CNN with an LSTM (Muhtasim, Pavel and Tan, 2022)."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Int

from liveness_jax.models.architecture import BOTTLENECK_UNITS, VGG16, SequenceArchitecture
from liveness_jax.models.backbones import Compact, Vgg16
from liveness_jax.models.contract import PENALTIES
from liveness_jax.models.features import feature_maps
from liveness_jax.models.inputs import Clips


class SequenceHead(nn.Module):
    """The logits are the logarithms of the steps' mean probabilities of attack and of live."""

    architecture: SequenceArchitecture

    @nn.compact
    def __call__(
        self, steps: Float[Array, "batch steps features"], lengths: Int[Array, "batch"]
    ) -> Float[Array, "batch 2"]:
        is_real = jnp.arange(steps.shape[1])[:, None] < lengths[:, None, None]
        steps = nn.Dense(BOTTLENECK_UNITS, name="bottleneck")(steps)
        if self.architecture.bottleneck == "softmax":
            if not self.is_initializing():
                # Unchecked, training drives the softmax to one-hot, and many scores become exactly equal.
                spread = steps.var(-1, keepdims=True).mean(1, where=is_real)
                self.sow(PENALTIES, "spread", spread.mean())
            steps = nn.softmax(steps)
        if self.architecture.temporal == "lstm":
            # It only looks back, so the padding at the end reaches no real step.
            steps = jnp.asarray(
                nn.RNN(nn.OptimizedLSTMCell(self.architecture.lstm_units, name="lstm"))(steps)
            )
        log_odds = nn.Dense(1, name="output")(steps)
        # In logarithms, since a float32 sigmoid saturates into ties and has no gradient there.
        each_step = nn.log_sigmoid(jnp.concatenate([-log_odds, log_odds], -1))
        return jax.nn.logsumexp(jnp.where(is_real, each_step, -jnp.inf), 1) - jnp.log(lengths)[:, None]


class VggLstm(nn.Module):
    """From the bytes of each clip's patches to the logits of attack and live."""

    architecture: SequenceArchitecture

    @nn.nowrap
    def blank_inputs(self) -> Clips:
        size = self.architecture.patch_size
        return Clips(np.zeros((1, 1, 1, size, size, 3), np.uint8), np.ones(1, np.int32))

    @nn.compact
    def __call__(self, clips: Clips, train: bool = False) -> Float[Array, "batch 2"]:
        sizes, pixels = self.architecture, jnp.asarray(clips.patches)
        batch, frames, patches, *patch_shape = pixels.shape
        is_vgg = sizes.backbone == VGG16
        backbone = Vgg16(sizes.frozen_blocks, name="backbone") if is_vgg else Compact(name="backbone")
        described = backbone(feature_maps(pixels.reshape(-1, *patch_shape), sizes.features), train)
        steps = described.reshape(batch, frames * patches, -1)
        return SequenceHead(sizes, name="head")(steps, jnp.asarray(clips.lengths) * patches)
