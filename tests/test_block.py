import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from liveness_jax.models.block import conv_block as packed_block, pack, unpack
from liveness_jax.models.norm import BatchNorm, Moments


def plain_block(maps, kernel, scale, shift, *, stride, running=None):
    z = lax.conv_general_dilated(
        maps, kernel, (stride,) * 2, "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    mean, variance = running or (z.mean((0, 1, 2)), z.var((0, 1, 2)))
    active = jax.nn.relu((z - mean) / jnp.sqrt(variance + 1e-5) * scale + shift)
    pooled = lax.reduce_window(active, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "SAME")
    return pooled, running or Moments(z.mean((0, 1, 2)), z.var((0, 1, 2), ddof=1))


def conv_block(maps, *arguments, **options):
    packed, moments = packed_block(pack(jnp.asarray(maps)), *arguments, **options)
    return unpack(packed), moments


def inputs(height, width, size):
    rng = np.random.default_rng(0)
    maps, kernel = rng.normal(size=(4, height, width, 3)), rng.normal(size=(size, size, 3, 4))
    return [np.float32(array) for array in (maps, kernel, [1.5, -0.7, 0.3, -2], [0.2, 0.5, -0.1, 0])]


def assert_matches_plain(arguments, tolerance=1e-4, **options):
    def values_and_gradients(block):
        block = functools.partial(block, **options)
        return block(*arguments), jax.grad(lambda *a: jnp.sin(block(*a)[0]).sum(), (0, 1, 2, 3))(*arguments)

    ours, plain = (jax.jit(values_and_gradients, static_argnums=0)(b) for b in (conv_block, plain_block))
    for actual, expected in zip(jax.tree.leaves(ours), jax.tree.leaves(plain), strict=True):
        np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(
    ("height", "width", "size", "stride"),
    [(12, 12, 3, 1), (11, 11, 3, 1), (3, 3, 3, 1), (21, 21, 5, 2), (16, 13, 4, 3), (6, 6, 1, 2)],
)
def test_values_moments_and_gradients_match_the_plain_layers(height, width, size, stride):
    assert_matches_plain(inputs(height, width, size), stride=stride)


def test_running_moments_match_the_plain_layers():
    running = Moments(jnp.array([0.5, -1, 2, 0.3]), jnp.array([20.0, 30, 25, 40]))
    assert_matches_plain(inputs(11, 11, 3), stride=1, running=running)


def test_only_one_of_tied_maxima_gets_the_gradient():
    maps, *rest = inputs(12, 12, 3)
    maps[:, :8] = 1
    assert_matches_plain([maps, *rest], stride=1)


def test_variance_survives_a_nearly_constant_image():
    maps, *rest = inputs(12, 12, 3)
    maps = 1 + 1e-3 * maps
    _, ours = conv_block(maps, *rest, stride=1)
    _, plain = plain_block(maps, *rest, stride=1)
    np.testing.assert_allclose(ours.variance, plain.variance, rtol=1e-3)


def test_running_statistics_are_caffes_weighted_average():
    norm, decay = BatchNorm(2, 0.999), 0.999
    batches = np.random.default_rng(0).normal(5, 3, size=(4, 8, 2)).astype(np.float32)
    variables = norm.init(jax.random.key(0), batches[0], False)
    for batch in batches:
        variables |= norm.apply(variables, batch, True, mutable="batch_stats")[1]
    weights = decay ** np.arange(4)[::-1]
    for name, values in (("mean", batches.mean(1)), ("variance", batches.var(1, ddof=1))):
        np.testing.assert_allclose(variables["batch_stats"][name], np.average(values, 0, weights), rtol=1e-5)
