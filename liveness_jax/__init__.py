"""Face anti-spoofing in JAX: telling a live face from a print or a screen."""

__version__ = "0.3.0"
