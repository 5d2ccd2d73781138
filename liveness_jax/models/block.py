"""Convolution, batch norm, ReLU and 2 × 2 max pooling as one function with a cheap gradient.

On CPU, XLA is slow at the gradients of pooling and of a convolution's kernel. So the convolution
is a matrix product, and pooling has its own gradient and comes first, which leaves a quarter of
the values to normalise.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int8

from liveness_jax.models.norm import Moments, batch_moments, normalise


def conv_block(
    maps: Float[Array, "batch height width inputs"],
    kernel: Float[Array, "size size inputs outputs"],
    scale: Float[Array, "outputs"],
    shift: Float[Array, "outputs"],
    *,
    stride: int,
    running: Moments | None = None,
) -> tuple[Float[Array, "batch pooled_height pooled_width outputs"], Moments]:
    """The pooled maps and an estimate of the convolution's moments.

    Normalises by `running` if it is given, and otherwise by the batch.
    """
    # Pooling commutes only with increasing functions, so the scale's sign moves into the kernel.
    sign = jnp.where(scale < 0, -1, 1).astype(kernel.dtype)
    windows = _windows(maps, len(kernel), stride)
    rows = windows.reshape(-1, windows.shape[-1]) @ (kernel * sign).reshape(-1, len(sign))

    def signed(moments: Moments) -> Moments:
        return moments._replace(mean=moments.mean * sign)

    moments, estimate = batch_moments(rows) if running is None else (signed(running), signed(running))
    pooled = _max_pool(rows.reshape(*windows.shape[:-1], -1))
    return jax.nn.relu(normalise(pooled, moments, scale * sign, shift)), signed(estimate)


def _windows(
    maps: Float[Array, "batch height width inputs"], size: int, stride: int
) -> Float[Array, "batch rows columns size*size*inputs"]:
    """Every receptive field, laid out like the kernel. An axis at a time takes 2n slices, not n²."""
    for axis in (2, 1):
        before, length, after = maps.shape[:axis], maps.shape[axis], maps.shape[axis + 1 :]
        count = (length - size) // stride + 1
        # Taps are cut from the stride's phases, since the gradient of a strided slice is slow.
        maps = jnp.pad(maps, [(0, -length % stride if other == axis else 0) for other in range(maps.ndim)])
        phases = jnp.unstack(maps.reshape(*before, -1, stride, *after), axis=axis + 1)
        offsets = (divmod(tap, stride) for tap in range(size))
        taps = [lax.slice_in_dim(phases[phase], start, start + count, axis=axis) for start, phase in offsets]
        # Without the barrier XLA fuses both passes into one slow gather.
        maps = lax.optimization_barrier(jnp.concatenate(taps, -1))
    return maps


def _max_pool(
    maps: Float[Array, "batch height width channels"],
) -> Float[Array, "batch pooled_height pooled_width channels"]:
    """Rounds odd sizes up, as Caffe does."""
    batch, height, width, channels = maps.shape
    maps = jnp.pad(maps, ((0, 0), (0, height % 2), (0, width % 2), (0, 0)), constant_values=-jnp.inf)
    return _largest_corner(maps.reshape(batch, maps.shape[1] // 2, 2, maps.shape[2] // 2, 2, channels))


Cells = Float[Array, "batch rows 2 columns 2 channels"]
Pooled = Float[Array, "batch rows columns channels"]
Winners = Int8[Array, "batch rows columns channels"]


def _corners(cells: Cells) -> list[Pooled]:
    return [cells[:, :, row, :, column] for row in (0, 1) for column in (0, 1)]


@jax.custom_vjp
def _largest_corner(cells: Cells) -> Pooled:
    first, second, third, fourth = _corners(cells)
    return jnp.maximum(jnp.maximum(first, second), jnp.maximum(third, fourth))


def _largest_corner_forward(cells: Cells) -> tuple[Pooled, Winners]:
    """Among tied corners, which flat image areas produce, the first alone gets the gradient."""
    largest = _largest_corner(cells)
    first, second, third, _ = _corners(cells)
    winners = jnp.where(first == largest, 0, jnp.where(second == largest, 1, 3 - (third == largest)))
    return largest, winners.astype(jnp.int8)


def _largest_corner_backward(winners: Winners, gradient: Pooled) -> tuple[Cells]:
    # The barrier keeps XLA from computing both again for each of the four corners.
    winners, gradient = lax.optimization_barrier((winners, gradient))
    corner = jnp.arange(4, dtype=jnp.int8).reshape(2, 1, 2, 1)
    return (jnp.where(winners[:, :, None, :, None] == corner, gradient[:, :, None, :, None], 0),)


_largest_corner.defvjp(_largest_corner_forward, _largest_corner_backward)
