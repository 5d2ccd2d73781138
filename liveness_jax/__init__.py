"""Face anti-spoofing in JAX: telling a live face from a print or a screen."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from liveness_jax.errors import LivenessError
    from liveness_jax.inference.prediction import Prediction
    from liveness_jax.inference.predictor import Predictor

__all__ = ["LivenessError", "Prediction", "Predictor"]
__version__ = "0.4.0"

_MODULES = {
    "LivenessError": "errors",
    "Prediction": "inference.prediction",
    "Predictor": "inference.predictor",
}


def __getattr__(name: str) -> object:
    """On first use, so that no command waits for another's imports."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
