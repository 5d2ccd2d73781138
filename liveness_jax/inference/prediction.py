"""The answer for one input."""

import dataclasses
import json
from typing import Final, Literal

Decision = Literal["live", "attack", "no_face", "unusable", "error"]
LIVE: Final = "live"
ATTACK: Final = "attack"
NO_FACE: Final = "no_face"
UNUSABLE: Final = "unusable"
ERROR: Final = "error"


@dataclasses.dataclass(frozen=True)
class Prediction:
    """Act on `decision` alone: an unusable face may still have a score.

    `score` is the log-odds of live. `box` is x, y, width and height in the upright image.
    """

    input: str
    decision: Decision
    score: float | None
    threshold: float
    box: list[int] | None
    reason: str | None

    @property
    def is_decided(self) -> bool:
        return self.decision in (LIVE, ATTACK)

    def to_json(self) -> str:
        return json.dumps(vars(self), allow_nan=False)

    def to_line(self) -> str:
        score = f"{self.score:+.2f}" if self.is_decided else ""
        # An error's reason starts with the input's name.
        text = self.reason if self.decision == ERROR else ": ".join(filter(None, (self.input, self.reason)))
        # A file's name could otherwise forge a line, or steer the terminal.
        printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text or "")
        return f"{self.decision:<8} {score:>7}  {printable}"
