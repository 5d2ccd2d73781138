"""Convolutions as matrix products, which XLA runs much faster on CPU than its own, gradients above all."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Maps = Float[Array, "batch height width channels"]
Kernel = Float[Array, "size size inputs outputs"]
Tiles = Float[Array, "batch rows 2 columns 2 outputs"]

# With fewer inputs, Winograd's extra additions cost more than the multiplications that they save.
_WINOGRAD_FROM_INPUTS = 32


def convolve(maps: Maps, kernel: Kernel) -> Maps:
    """With stride 1 and no padding."""
    return lax.platform_dependent(maps, kernel, cpu=convolve_by_tiles, default=convolve_natively)


def convolve_natively(maps: Maps, kernel: Kernel, stride: int = 1) -> Maps:
    layouts = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(maps, kernel, (stride, stride), "VALID", dimension_numbers=layouts)


@jax.checkpoint  # The tiles' inputs are several times as large as the maps, so the gradient makes them again.
def convolve_by_tiles(maps: Maps, kernel: Kernel) -> Maps:
    """2 × 2 outputs at a time, which share most of their inputs."""
    size, _, inputs, outputs = kernel.shape
    height, width = maps.shape[1] - size + 1, maps.shape[2] - size + 1
    maps = jnp.pad(maps, ((0, 0), (0, height % 2), (0, width % 2), (0, 0)))
    tiles = (_winograd_tiles if size == 3 and inputs >= _WINOGRAD_FROM_INPUTS else _plain_tiles)(maps, kernel)
    return tiles.reshape(len(maps), height + height % 2, width + width % 2, outputs)[:, :height, :width]


def _plain_tiles(maps: Maps, kernel: Kernel) -> Tiles:
    fields = receptive_fields(maps, len(kernel) + 1, stride=2)
    shifted = [jnp.pad(kernel, ((y, 1 - y), (x, 1 - x), (0, 0), (0, 0))) for y in (0, 1) for x in (0, 1)]
    rows = fields.reshape(-1, fields.shape[-1]) @ jnp.concatenate(shifted, -1).reshape(fields.shape[-1], -1)
    return rows.reshape(*fields.shape[:-1], 2, 2, -1).swapaxes(2, 3)


def _winograd_tiles(maps: Maps, kernel: Kernel) -> Tiles:
    """F(2 × 2, 3 × 3) of Lavin and Gray (2016): 16 multiplications for a tile in place of 36."""
    batch, height, width, inputs = maps.shape
    rows, columns = height // 2 - 1, width // 2 - 1
    phases = maps.reshape(batch, rows + 1, 2, columns + 1, 2, inputs)
    offsets = [divmod(tap, 2) for tap in range(4)]
    taps = [[phases[:, y : y + rows, i, x : x + columns, j] for x, j in offsets] for y, i in offsets]
    taps = _along_both_axes(lambda a, b, c, d: (a - c, b + c, c - b, b - d), taps)
    weights = _along_both_axes(
        lambda a, b, c: (a, (a + b + c) / 2, (a - b + c) / 2, c), list(map(list, kernel))
    )
    products = [[taps[y][x].reshape(-1, inputs) @ weights[y][x] for x in range(4)] for y in range(4)]
    corners = _along_both_axes(lambda a, b, c, d: (a + b + c, b - c - d), products)
    return jnp.stack([jnp.stack([c.reshape(batch, rows, columns, -1) for c in row], 3) for row in corners], 2)


def _along_both_axes(transform: Callable[..., Sequence[Array]], grid: list[list[Array]]) -> list[list[Array]]:
    for _ in range(2):
        grid = [list(column) for column in zip(*(transform(*row) for row in grid), strict=True)]
    return grid


def receptive_fields(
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
