"""2 × 2 max pooling with its own gradient, since XLA's is slow on CPU."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int8


def max_pool(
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
