"""What all models share: each takes bytes and `train`, and gives the logits of attack and live."""

from typing import Any

from jaxtyping import Array, Float

Variables = dict[str, Any]

ATTACK, LIVE = 0, 1
# A module may sow scalars into this collection, for training to keep small.
PENALTIES = "penalties"
# The collection of weights that do not train. The step and the optimiser only ever see "params".
FROZEN = "frozen"


def liveness_score(logits: Float[Array, "*batch 2"]) -> Float[Array, "*batch"]:
    """The log-odds of live. Unlike a float32 softmax, it does not saturate into ties."""
    return logits[..., LIVE] - logits[..., ATTACK]
