"""The sizes that define each family's networks. Needs no JAX, so configs are checked at once."""

import dataclasses
import itertools
import math
from typing import ClassVar

from liveness_jax.errors import LivenessError

NORM_EPSILON = 1e-5
MAX_WEIGHTS = 200_000_000
MAX_CLIP_PIXELS, _PASS_PIXELS = 2**24, 2**17
LSCNN, VGG_LSTM, TWO_VIEW = FAMILIES = ("lscnn", "vgg_lstm", "two_view")
FLOAT32, BFLOAT16 = PRECISIONS = ("float32", "bfloat16")
VGG16 = "vgg16"
BACKBONES = (VGG16, "compact")
FEATURES = ("hsv_lbp", "hsv", "lbp", "rgb")
BOTTLENECKS = ("softmax", "linear")
BOTTLENECK_UNITS = 39
TEMPORAL_LAYERS = ("lstm", "mean")
VGG_BLOCKS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
BOTH, CONTEXT, FACE = VIEWS = ("both", "context", "face")
# The context view is the whole wide crop at half its size, and the face view is its middle as it is.
WIDE_CROP_SIZE, WIDE_EYE_DISTANCE, FACE_VIEW = 192, 28, slice(64, 128)
# ResNet-18's blocks and their widths. Its fourth stage has three times the weights of the rest.
SHARED_BLOCKS = {"layer1_0": 64, "layer1_1": 64}
VIEW_BLOCKS = {"layer2_0": 128, "layer2_1": 128, "layer3_0": 256, "layer3_1": 256}


@dataclasses.dataclass(frozen=True)
class Architecture:
    """One network of convolution blocks, a hidden layer and two outputs."""

    family: ClassVar[str] = LSCNN
    input_size: int
    widths: tuple[int, ...]
    kernel: int
    stride: int
    hidden: int
    grid: int
    dropout: float
    norm_decay: float

    @property
    def patch_count(self) -> int:
        return self.grid**2

    def patchnet(self) -> "Architecture":
        """The same network on one patch, with an equal share of every layer."""
        if any(units % self.patch_count for units in (*self.widths, self.hidden)):
            raise LivenessError(
                f"model.widths {self.widths} and model.hidden {self.hidden} must all be multiples of "
                f"{self.patch_count}, to be shared among {self.grid} × {self.grid} PatchNets."
            )
        return dataclasses.replace(
            self,
            input_size=self.input_size // self.grid,
            widths=tuple(width // self.patch_count for width in self.widths),
            hidden=self.hidden // self.patch_count,
            grid=1,
        )

    def check(self, input_name: str) -> None:
        """Refuses a network whose maps shrink to nothing, or that no machine would hold."""
        size = self.input_size
        for layer in range(1, len(self.widths) + 1):
            if size < self.kernel:
                raise LivenessError(
                    f"Impossible shape: a {self.input_size} px {input_name} is {size} px at convolution "
                    f"{layer}, less than its {self.kernel} px kernel. Use fewer model.widths, a smaller "
                    "model.kernel, model.stride or model.grid, or a larger data.face_size."
                )
            size = math.ceil(((size - self.kernel) // self.stride + 1) / 2)
        connections = sum(inputs * outputs for inputs, outputs in itertools.pairwise((3, *self.widths)))
        weights = self.kernel**2 * connections + size**2 * self.widths[-1] * self.hidden
        if weights > MAX_WEIGHTS:
            raise LivenessError(
                f"The network would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
                "Use smaller model.widths or model.hidden."
            )


@dataclasses.dataclass(frozen=True)
class SequenceArchitecture:
    """A backbone on each patch of some frames, and a head over their sequence."""

    family: ClassVar[str] = VGG_LSTM
    backbone: str
    frozen_blocks: int
    features: str
    patch_size: int
    patches: int
    frames: int
    bottleneck: str
    temporal: str
    lstm_units: int

    def check(self) -> None:
        smallest = 2 ** len(VGG_BLOCKS)
        if self.backbone == VGG16 and self.patch_size < smallest:
            raise LivenessError(
                f"Impossible shape: VGG-16 halves a patch {len(VGG_BLOCKS)} times, so vgg_lstm.patch_size "
                f"must be at least {smallest}, not {self.patch_size}."
            )
        if self.clip_pixels > MAX_CLIP_PIXELS:
            raise LivenessError(
                f"A clip would have {self.clip_pixels:,} pixels, and the limit is {MAX_CLIP_PIXELS:,}. "
                "Use a smaller vgg_lstm.patch_size, or fewer vgg_lstm.patches or vgg_lstm.frames."
            )

    @property
    def clip_pixels(self) -> int:
        return self.frames * self.patches * self.patch_size**2

    @property
    def clips_per_pass(self) -> int:
        """How many go through the backbone together, so that its maps stay small. More are slower on CPU."""
        return max(1, _PASS_PIXELS // self.clip_pixels)


@dataclasses.dataclass(frozen=True)
class TwoViewArchitecture:
    """A shared trunk, and a head for each view of one wide crop."""

    family: ClassVar[str] = TWO_VIEW
    views: str

    @property
    def view_names(self) -> tuple[str, ...]:
        return (CONTEXT, FACE) if self.views == BOTH else (self.views,)


AnyArchitecture = Architecture | SequenceArchitecture | TwoViewArchitecture
