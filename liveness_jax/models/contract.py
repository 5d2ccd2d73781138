"""What all models share: each takes bytes and `train`, and gives the logits of attack and live."""

from typing import Any, NamedTuple

from jaxtyping import Array, ArrayLike, Float, Int, UInt8

Variables = dict[str, Any]

ATTACK, LIVE = 0, 1
# A module may sow scalars into this collection, for training to keep small.
PENALTIES = "penalties"


class Clips(NamedTuple):
    """Patches of consecutive frames. Frames past a clip's length are padding."""

    patches: UInt8[ArrayLike, "batch frames patches size size 3"]
    lengths: Int[ArrayLike, "batch"]


Inputs = UInt8[ArrayLike, "batch size size channels"] | Clips


def liveness_score(logits: Float[Array, "*batch 2"]) -> Float[Array, "*batch"]:
    """The log-odds of live. Unlike a float32 softmax, it does not saturate into ties."""
    return logits[..., LIVE] - logits[..., ATTACK]
