"""Score files: a row for each presentation, in the CSV form that `bob pad metrics` reads."""

import csv
import dataclasses
import functools
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float64

from liveness_jax.errors import LivenessError
from liveness_jax.files import BOOLEANS, read_text, write_atomically

_REQUIRED_COLUMNS = ("is_bonafide", "attack_type", "score")
_MAX_TITLE_ROWS = 20
_NO_SCORE = {"", "nan", "na", "n/a", "#n/a"}
_LABEL_AND_SCORE = re.compile(r"\s*([+-]?1)\s+(\S+)\s*")
_FORMULA_START = re.compile(r"'*[=+\-@\t\r]")


@dataclasses.dataclass(frozen=True)
class Scores:
    """Higher means more live, and NaN is a non-response."""

    values: Float64[np.ndarray, "presentations"]
    attack_types: Sequence[str]  # Empty for a live face.
    subjects: Sequence[str]  # Empty where unknown.
    names: Sequence[str]
    simulated: bool = False

    @functools.cached_property
    def is_live(self) -> Bool[np.ndarray, "presentations"]:
        return np.array([not attack_type for attack_type in self.attack_types], bool)

    @functools.cached_property
    def of_attack_type(self) -> dict[str, Bool[np.ndarray, "presentations"]]:
        types = np.array(self.attack_types, object)
        return {name: types == name for name in sorted(set(self.attack_types) - {""})}

    @functools.cached_property
    def responded(self) -> Bool[np.ndarray, "presentations"]:
        return ~np.isnan(self.values)

    @property
    def live(self) -> Float64[np.ndarray, "live"]:
        return self.values[self.responded & self.is_live]

    @property
    def attack(self) -> Float64[np.ndarray, "attack"]:
        return self.values[self.responded & ~self.is_live]


def write_scores(path: Path, scores: Scores) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["claimed_id", "test_label", *_REQUIRED_COLUMNS, "simulated"])
    for subject, name, attack_type, value in zip(
        scores.subjects, scores.names, scores.attack_types, scores.values.tolist(), strict=True
    ):
        writer.writerow(
            [_escape(subject), _escape(name), not attack_type, _escape(attack_type), value, scores.simulated]
        )
    write_atomically(path, text.getvalue())


def _escape(text: str) -> str:
    """Keeps a spreadsheet from running a name as a formula."""
    return f"'{text}" if _FORMULA_START.match(text) else text


def _unescape(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and _FORMULA_START.match(text) else text


def read_scores(path: Path) -> Scores:
    text = read_text(path)
    is_two_column = _LABEL_AND_SCORE.fullmatch(text.lstrip().partition("\n")[0])
    scores = _read_two_columns(path, text) if is_two_column else _read_table(path, text)
    for label, values in (("bona fide", scores.live), ("attack", scores.attack)):
        if not len(values):
            raise LivenessError(f"{path}: no {label} row has a score, and error rates need both classes.")
    return scores


def _read_two_columns(path: Path, text: str) -> Scores:
    """bob.measure's form: 1 or -1, then the score."""
    values, attack_types = [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if match := _LABEL_AND_SCORE.fullmatch(line):
                values.append(_score(match[2]))
                attack_types.append("attack" if match[1] == "-1" else "")
            elif line.strip():
                raise ValueError(f"{line!r} is not 1 or -1 followed by a score")
        except ValueError as error:
            raise LivenessError(f"{path}, line {number}: {error}.") from error
    unknown = [""] * len(values)
    return Scores(np.array(values), attack_types, unknown, unknown)


def _read_table(path: Path, text: str) -> Scores:
    lines = io.StringIO(text)
    header_line, delimiter, header = _find_header(path, lines)
    # Absent columns point at an empty cell that is added to each row.
    subject, name, label, species, score, simulated = (
        header.index(column) if column in header else -1
        for column in ("claimed_id", "test_label", *_REQUIRED_COLUMNS, "simulated")
    )
    values, attack_types, subjects, names = [], [], [], []
    live_types, simulated_cells, spellings = set(), set(), {"": "attack"}
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in rows:
            if not "".join(row).strip():
                continue
            if len(row) < len(header) or "".join(row[len(header) :]).strip():
                raise ValueError(f"the header has {len(header)} cells, and this row {len(row)}")
            row.append("")
            attack_type = _unescape(row[species])
            if _is_bonafide(row[label]):
                live_types.add(_spelling_key(attack_type))
                attack_types.append("")
            else:
                attack_types.append(spellings.setdefault(_spelling_key(attack_type), attack_type))
            values.append(_score(row[score]))
            subjects.append(_unescape(row[subject]))
            names.append(_unescape(row[name]))
            simulated_cells.add(row[simulated])
    except (ValueError, csv.Error) as error:
        raise LivenessError(f"{path}, line {header_line + rows.line_num}: {error}.") from error
    if contradictory := sorted(live_types & spellings.keys() - {""}):
        raise LivenessError(f"{path}: attack type {contradictory[0]!r} is also on a bona fide row.")
    is_simulated = any(BOOLEANS.get(cell.strip().lower()) for cell in simulated_cells)
    return Scores(np.array(values), attack_types, subjects, names, is_simulated)


def _find_header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Its line number, separator and column names. Title rows may stand above it."""
    for number, line in enumerate(itertools.islice(lines, _MAX_TITLE_ROWS + 1), 1):
        for delimiter in ",;\t|":
            cells = line.rstrip(f"{delimiter} \n").split(delimiter)
            header = [re.sub(r"[ -]", "_", cell.strip('" \t').lower()) for cell in cells]
            if set(_REQUIRED_COLUMNS) <= set(header):
                if repeated := [column for column in _REQUIRED_COLUMNS if header.count(column) > 1]:
                    raise LivenessError(f"{path}, line {number}: there are two {repeated[0]} columns.")
                return number, delimiter, header
    raise LivenessError(f"{path}: found no header row with the columns {', '.join(_REQUIRED_COLUMNS)}.")


def _spelling_key(attack_type: str) -> str:
    """Two spellings of one type would split it in two, and change the worst APCER."""
    return unicodedata.normalize("NFKC", attack_type).casefold()


def _is_bonafide(cell: str) -> bool:
    try:
        return BOOLEANS[cell.strip().lower()]
    except KeyError:
        raise ValueError(f"is_bonafide is {cell!r}, not true or false") from None


def _score(cell: str) -> float:
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        if cell.strip().lower() not in _NO_SCORE:
            raise ValueError(f"the score {cell!r} is not a number") from None
        return math.nan
    if math.isinf(value):
        raise ValueError("the score is infinite; write nan for a presentation with no score")
    return value
