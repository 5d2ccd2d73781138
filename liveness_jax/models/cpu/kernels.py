"""The block's passes. An item of work is a band of one group's rows, taken in strips that stay in cache.

No item writes where another does, and sums over items are left to XLA. So threads cannot change a result.
Buffers are numbered as `block.py` passes them, and one that a pass can do without may be empty.
"""

from typing import Any, NamedTuple

from liveness_jax.models.cpu.buffers import Call, floats, vectors
from liveness_jax.models.cpu.convolution import add_kernel_gradient, add_maps_gradient, convolve
from liveness_jax.models.cpu.pooling import add_deviations, add_norm_gradient, pool, unpool
from liveness_jax.models.cpu.vectors import Vectors, native, zeros

FORWARD, NORM_GRADIENT, BACKWARD = range(3)


class _Band(NamedTuple):
    """In the convolution's output rows. `first` and `strip` are even."""

    group: int
    number: int
    first: int
    last: int
    is_lowest: bool
    strip: int
    stride: int


@native
def run_item(kernel: int, call: Call, settings: Any, item: int) -> None:
    rows, height, strip, stride = settings[0], settings[1], settings[2], settings[3]
    group, number = divmod(item, -(-rows // height))
    last = min((number + 1) * height, rows)
    band = _Band(group, number, number * height, last, last == rows, strip, stride)
    if kernel == FORWARD:
        _forward(call, band)
    elif kernel == NORM_GRADIENT:
        _norm_gradient(call, band)
    else:
        _backward(call, band)


@native
def _forward(call: Call, band: _Band) -> None:
    """With no room for sums it needs none, and can normalise at once."""
    maps, kernel, norm = vectors(call, 0)[band.group], floats(call, 1), floats(call, 2)[0, 0]
    pooled, kept = vectors(call, 3)[band.group], vectors(call, 4)[band.group]
    sums = vectors(call, 5)[band.group, band.number]
    scratch, pairs = vectors(call, 6)[call.worker], vectors(call, 7)[call.worker]
    for top in range(band.first, band.last, band.strip):
        rows = min(band.strip, band.last - top)
        strip = kept[top : top + rows] if len(kept) else scratch[:rows]
        convolve(maps[top * band.stride :], kernel, band.stride, strip, pairs)
        pool(strip, norm, len(sums) == 0, pooled[top // 2 :])
        if len(sums):
            if top == band.first:
                # From one of the values themselves, since squares about zero cancel on flat images.
                for channel in range(sums.shape[1]):
                    sums[0, channel], sums[1, channel], sums[2, channel] = (
                        strip[0, 0, channel],
                        zeros(),
                        zeros(),
                    )
            add_deviations(strip, sums)


@native
def _norm_gradient(call: Call, band: _Band) -> None:
    pooled, gradient, norm = vectors(call, 0)[band.group], vectors(call, 1)[band.group], floats(call, 2)[0, 0]
    sums = vectors(call, 3)[band.group, band.number : band.number + 1]
    first, last = band.first // 2, (band.last + 1) // 2
    _clear(sums)
    add_norm_gradient(pooled[first:last], gradient[first:last], norm, sums[0])


@native
def _backward(call: Call, band: _Band) -> None:
    maps, kernel, norm = vectors(call, 0)[band.group], floats(call, 1), floats(call, 2)[0, 0]
    kept, gradient = vectors(call, 3)[band.group], vectors(call, 4)[band.group]
    is_real, turned_kernel = vectors(call, 5)[band.group, 0, 0, 0], floats(call, 6)
    size, stride = len(kernel), band.stride
    kernel_gradient = floats(call, 7)[band.group, band.number * size : (band.number + 1) * size]
    maps_gradient = vectors(call, 8)[band.group]
    scratch, map_pairs = vectors(call, 9)[call.worker], vectors(call, 10)[call.worker]
    gradient_pairs = vectors(call, 11)[call.worker]

    own_rows = maps_gradient[band.first * stride : len(maps) if band.is_lowest else band.last * stride]
    _clear(own_rows)
    kernel_gradient[:] = 0
    # The fields of the rows just above the band reach into its rows of the maps.
    reach = (size - 1) // stride if len(own_rows) else 0
    top = max(0, band.first - reach) // 2 * 2
    while top < band.last:
        rows = min(band.strip, (band.first if top < band.first else band.last) - top)
        strip = scratch[:rows]
        if not len(kept):
            convolve(maps[top * stride :], kernel, stride, strip, map_pairs)
        unpool(kept[top : top + rows] if len(kept) else strip, gradient[top // 2 :], norm, is_real, strip)
        if top >= band.first:
            add_kernel_gradient(
                maps[top * stride :], strip, stride, kernel_gradient, map_pairs, gradient_pairs
            )
        if len(own_rows):
            add_maps_gradient(
                strip, turned_kernel, stride, (top - band.first) * stride, own_rows, gradient_pairs
            )
        top += rows


@native
def _clear(maps: Vectors) -> None:
    for y in range(maps.shape[0]):
        for x in range(maps.shape[1]):
            for channel in range(maps.shape[2]):
                maps[y, x, channel] = zeros()
