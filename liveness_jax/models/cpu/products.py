"""The matrix product behind every convolution and both of its gradients, a register tile at a time."""

import itertools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from liveness_jax.models.cpu.vectors import CPU_FEATURES, FLOATS, FUSABLE, LANES, Vectors, broadcast, native

# The sums, a column of the left operand and one value of the right fill the registers: 32 or 16.
TILE_ROWS, TILE_COLUMNS = 3, 9 if LANES == 16 else 4
MULTIPLIES_PAIRS = "+avx512bf16" in CPU_FEATURES


@native
def multiply(left: Vectors, right: Any, out: Any, adds: bool, paired: bool) -> None:
    """out[i, j] = the sum of left[i, u, k] * right[u, k, j], or with `adds` that much more.

    `right` holds floats or vectors. If `out` holds floats, the lanes are summed too. Both must be contiguous
    in j. If `paired`, each value is two of bfloat16, and both products count.
    """
    rows, columns = out.shape
    column = 0
    for tiles_left in range(-(-columns // TILE_COLUMNS), 0, -1):
        width = -((column - columns) // tiles_left)  # Even widths, since a narrow tile is slow.
        row = 0
        while row < rows:
            height = TILE_ROWS if row + TILE_ROWS <= rows else 1
            _multiply_tile(left, right, out, (row, column, height, width), adds, paired)
            row += height
        column += width


@intrinsic
def _multiply_tile(_: Any, left: Any, right: Any, out: Any, place: Any, adds: Any, paired: Any) -> Any:
    """Unrolled once for each size of tile, so that its sums stay in registers."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        row, column, height, width = cgutils.unpack_tuple(builder, values[3])
        given = zip((left, right, out), values[:3], strict=True)
        arrays = [context.make_array(kind)(context, builder, value) for kind, value in given]
        for rows, columns, pairs in itertools.product(
            (1, TILE_ROWS), range(1, TILE_COLUMNS + 1), {False, MULTIPLIES_PAIRS}
        ):
            wanted = zip((height, width, values[5]), (rows, columns, pairs), strict=True)
            first, second, third = (builder.icmp_signed("==", v, v.type(constant)) for v, constant in wanted)
            with builder.if_then(builder.and_(builder.and_(first, second), third)):
                tile = _Tile(builder, row, column, rows, columns)
                tile.accumulate(arrays[0], arrays[1], pairs)
                tile.store(arrays[2], values[4])

    return types.void(left, right, out, place, types.boolean, types.boolean), generate


class _Tile:
    """Writes the code for one size of tile."""

    def __init__(
        self, builder: ir.IRBuilder, row: ir.Value, column: ir.Value, rows: int, columns: int
    ) -> None:
        self.builder, self.column = builder, column
        self.rows = [builder.add(row, row.type(offset)) for offset in range(rows)]
        self.sums = [
            [cgutils.alloca_once_value(builder, FLOATS(None)) for _ in self.rows] for _ in range(columns)
        ]

    def accumulate(self, left: Any, right: Any, paired: bool) -> None:
        builder = self.builder
        _, outer, inner = cgutils.unpack_tuple(builder, left.shape)
        with cgutils.for_range(builder, outer) as u, cgutils.for_range(builder, inner) as k:
            lefts = [builder.load(self._pointer(left, row, u.index, k.index), align=4) for row in self.rows]
            for offset, sums in enumerate(self.sums):
                factor = broadcast(
                    builder, builder.load(self._in_column(right, offset, u.index, k.index), align=4)
                )
                for value, total in zip(lefts, sums, strict=True):
                    builder.store(self._multiply_add(builder.load(total), value, factor, paired), total)

    def store(self, out: Any, adds: ir.Value) -> None:
        builder = self.builder
        with builder.if_else(adds) as branches:
            for branch, keeps in zip(branches, (True, False), strict=True):
                with branch:
                    for (index, row), offset in itertools.product(
                        enumerate(self.rows), range(len(self.sums))
                    ):
                        place, total = (
                            self._in_column(out, offset, row),
                            builder.load(self.sums[offset][index]),
                        )
                        if place.type.pointee != FLOATS:
                            total = self._call(
                                f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType()(-0.0), total
                            )
                        total = builder.fadd(total, builder.load(place, align=4)) if keeps else total
                        builder.store(total, place, align=4)

    def _multiply_add(self, total: ir.Value, left: ir.Value, right: ir.Value, paired: bool) -> ir.Value:
        builder = self.builder
        if not paired:
            return builder.fadd(total, builder.fmul(left, right, flags=FUSABLE), flags=FUSABLE)
        halves = (builder.bitcast(value, ir.VectorType(ir.IntType(32), LANES)) for value in (left, right))
        return self._call("llvm.x86.avx512bf16.dpbf16ps.512", total, *halves)

    def _call(self, name: str, *values: ir.Value) -> ir.Value:
        kind = ir.FunctionType(values[0].type, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values, fastmath=("reassoc",))

    def _pointer(self, array: Any, *indices: ir.Value) -> ir.Value:
        builder, offset = self.builder, cgutils.intp_t(0)
        for index, stride in zip(indices, cgutils.unpack_tuple(builder, array.strides), strict=False):
            offset = builder.add(offset, builder.mul(index, stride))
        return builder.bitcast(
            builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset]), array.data.type
        )

    def _in_column(self, array: Any, offset: int, *indices: ir.Value) -> ir.Value:
        first = self.builder.gep(self._pointer(array, *indices), [self.column])
        return self.builder.gep(first, [cgutils.intp_t(offset)])
