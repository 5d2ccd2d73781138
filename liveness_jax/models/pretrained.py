"""VGG-16's pretrained weights: found, read strictly, and fitted to our backbone."""

import dataclasses
import hashlib
import logging
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from flax import traverse_util
from jaxtyping import Float

from liveness_jax.errors import LivenessError
from liveness_jax.models.architecture import VGG_BLOCKS
from liveness_jax.models.contract import Variables
from liveness_jax.models.weight_files import read_weights, require_shapes

logger = logging.getLogger(__name__)

HUB_MODEL, HUB_FILE = "timm/vgg16.tv_in1k", "model.safetensors"
_HUB_REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
_FC6_SHAPE = (4096, 512, 7, 7)
# As timm and torchvision name them. The two layers after fc6 have other sizes here, and are not used.
_TIMM_DENSE = ("pre_logits.fc1", "pre_logits.fc2", "head.fc")
_TORCHVISION_DENSE = ("classifier.0", "classifier.3", "classifier.6")
# Each map takes the first convolution's response to a change of red, green and blue. On skin, a rise
# in hue is more green, and one in saturation more red than blue. Patterns are a grey texture.
_HSV_AS_RGB = [(-0.25, 0.5, -0.25), (0.5, 0, -0.5), (1, 1, 1)]
_MAPS_AS_RGB = {
    "rgb": np.eye(3),
    "hsv": np.array(_HSV_AS_RGB),
    "lbp": np.ones((1, 3)),
    # Patterns swing over their whole range from pixel to pixel, and at full weight would drown the rest.
    "hsv_lbp": np.array([*_HSV_AS_RGB, (0.25, 0.25, 0.25)]),
}


@dataclasses.dataclass(frozen=True)
class Pretrained:
    variables: Variables  # The kernel and bias of each, by its name in `Vgg16`.
    digest: str  # Of those values before any adapting, so it does not depend on the file's layout.


def load_vgg16(given: str, features: str) -> Pretrained:
    """From the safetensors file `given`, or else from Hugging Face. Never random weights."""
    layers = _read_layers(locate_vgg16(given))
    digest = hashlib.sha256()
    for layer in layers.values():
        digest.update(layer["kernel"].tobytes() + layer["bias"].tobytes())
    layers["conv1_1"]["kernel"] = adapt_first_kernel(layers["conv1_1"]["kernel"], features)
    return Pretrained(layers, digest.hexdigest())


def adapt_first_kernel(
    kernel: Float[np.ndarray, "3 3 3 outputs"], features: str
) -> Float[np.ndarray, "3 3 channels outputs"]:
    return _MAPS_AS_RGB[features].astype(np.float32) @ kernel


def insert_pretrained(layers: Variables, fresh: Variables) -> Variables:
    """The `fresh` variables with these layers in their places, frozen or not."""
    flat = traverse_util.flatten_dict(fresh)
    for path in flat:
        *parents, layer, part = path
        if "trunk" in parents or layer == "fc6":
            flat[path] = layers[layer][part]
    return traverse_util.unflatten_dict(flat)


def locate_vgg16(given: str) -> Path:
    if given:
        return Path(given).expanduser()

    import huggingface_hub  # Slow to import, and not needed for a local file.

    if not huggingface_hub.try_to_load_from_cache(HUB_MODEL, HUB_FILE, revision=_HUB_REVISION):
        logger.info("Downloading VGG-16's weights (%s, 553 MB), once.", HUB_MODEL)
    try:
        return Path(huggingface_hub.hf_hub_download(HUB_MODEL, HUB_FILE, revision=_HUB_REVISION))
    except Exception as error:  # The client and its HTTP library raise many kinds.
        raise LivenessError(
            f"VGG-16's weights could not be downloaded from Hugging Face "
            f"({textwrap.shorten(str(error), 160)}). On a machine with a network, run "
            f"`hf download {HUB_MODEL} {HUB_FILE} --local-dir .`, copy the file here, and give "
            "--config.vgg_lstm.weights=FILE."
        ) from error


def _read_layers(path: Path) -> Variables:
    tensors = read_weights(path)
    is_torchvision = any(name.startswith("classifier.") for name in tensors)
    fc6, *unused = _TORCHVISION_DENSE if is_torchvision else _TIMM_DENSE
    sources = {name: (source, shape) for name, source, shape in _convolutions()}
    sources["fc6"] = fc6, ((4096, 512 * 7 * 7) if is_torchvision else _FC6_SHAPE)
    expected: dict[str, tuple[int, ...]] = {}
    for source, shape in sources.values():
        expected |= {f"{source}.weight": shape, f"{source}.bias": shape[:1]}
    used = {name: tensor for name, tensor in tensors.items() if name.rpartition(".")[0] not in unused}
    require_shapes(used, expected, f"{path} does not hold VGG-16 as timm or torchvision save it")
    if bad := [name for name, t in used.items() if t.dtype.kind in "biu" or not np.isfinite(t).all()]:
        raise LivenessError(f"{path}: not finite floating-point numbers: {', '.join(sorted(bad))}.")

    layers = {}
    for name, (source, _) in sources.items():
        weight, bias = (np.asarray(used[f"{source}.{part}"], np.float32) for part in ("weight", "bias"))
        # Summed over its positions, fc6 gives for the average what it gave for a uniform map of it.
        kernel = weight.reshape(_FC6_SHAPE).sum((2, 3)).T if name == "fc6" else weight.transpose(2, 3, 1, 0)
        layers[name] = {"kernel": np.ascontiguousarray(kernel), "bias": bias}
    return layers


def _convolutions() -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """Our name of each, PyTorch's, which also counts the ReLUs and poolings, and its shape there."""
    position, inputs = 0, 3
    for block, widths in enumerate(VGG_BLOCKS, 1):
        for layer, width in enumerate(widths, 1):
            yield f"conv{block}_{layer}", f"features.{position}", (width, inputs, 3, 3)
            position, inputs = position + 2, width
        position += 1
