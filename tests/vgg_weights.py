"""Generated VGG-16 weights in timm's layout, and what PyTorch computes with them.

`python -m tests.vgg_weights` makes the stored reference again, and needs torch.
"""

import math
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy

from benchmarks.vgg_parity import torch_features

REFERENCE = Path(__file__).with_name("vgg_torch_features.safetensors")
CONVOLUTIONS = {0: 64, 2: 64, 5: 128, 7: 128, 10: 256, 12: 256, 14: 256}
CONVOLUTIONS |= dict.fromkeys((17, 19, 21, 24, 26, 28), 512)
# RandomState, since its numbers never change with NumPy's version. Odd sizes test the pooling's rounding.
PATCHES = np.random.RandomState(1).randint(256, size=(2, 70, 70, 3)).astype(np.uint8)


def write_vgg_weights(path):
    rng, shapes, inputs = np.random.RandomState(0), {"pre_logits.fc1": (4096, 512, 7, 7)}, 3
    for position, width in CONVOLUTIONS.items():
        shapes[f"features.{position}"], inputs = (width, inputs, 3, 3), width
    tensors = {"head.fc.weight": np.zeros((2622, 8), np.float16)}
    for name, shape in shapes.items():
        # A stretch of prime length, repeated: drawing them all would take seconds.
        values = rng.normal(0, (2 / math.prod(shape[1:])) ** 0.5, 1_000_003).astype(np.float16)
        tensors[f"{name}.weight"] = np.resize(values, shape)
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, shape[0]).astype(np.float16)
    safetensors.numpy.save_file(tensors, path)
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        features = torch_features(write_vgg_weights(Path(folder, "weights")), PATCHES)
    safetensors.numpy.save_file({name: np.ascontiguousarray(f) for name, f in features.items()}, REFERENCE)
