"""Failures that are the user's to fix."""

import difflib
from collections.abc import Iterable


class LivenessError(Exception):
    """Its message names the cause, so the command line prints it without a traceback."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them all if none is near."""
    names = sorted(known)
    nearest = difflib.get_close_matches(typed, names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."
