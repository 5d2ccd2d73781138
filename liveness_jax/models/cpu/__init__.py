"""The convolution block as Numba kernels, which XLA calls on CPU.

Maps are laid out as [group, height, width, channel, lane]: each SIMD lane holds another image of the batch.
So no lane is wasted on 3 or 27 channels, and pooling and strides never shuffle a vector.
"""
