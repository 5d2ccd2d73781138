"""Attack types as users write them."""

from pathlib import Path

from liveness_jax.errors import LivenessError
from liveness_jax.spreadsheets import spelling_key

UNNAMED = "attack"


class AttackTypes:
    """Gives each type its first spelling: two would split it in two, and change the worst APCER."""

    def __init__(self) -> None:
        self._spellings = {"": UNNAMED}
        self._on_live_rows: set[str] = set()

    def of_row(self, is_live: bool, written: str) -> str:
        """Empty for a live face."""
        if is_live:
            self._on_live_rows.add(spelling_key(written))
            return ""
        return self._spellings.setdefault(spelling_key(written), written)

    def refuse_contradictions(self, path: Path) -> None:
        if contradictory := sorted(self._on_live_rows & self._spellings.keys() - {""}):
            raise LivenessError(f"{path}: attack type {contradictory[0]!r} is also on a bona fide row.")
