"""Files listed in a CSV file, with paths from its own folder."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from liveness_jax.data.index import UNSPLIT, Sample
from liveness_jax.data.readers.custom import labels
from liveness_jax.errors import LivenessError
from liveness_jax.evaluation.attack_types import AttackTypes
from liveness_jax.files import read_text
from liveness_jax.spreadsheets import read_rows, unescape

_COLUMNS = ("path", "label", "subject", "attack_type", "split")
_SYNONYMS = {"file": "path", "filename": "path", "file_name": "path", "file_path": "path", "filepath": "path"}
_SYNONYMS |= {"subject_id": "subject", "person": "subject", "attacktype": "attack_type"}


def read_manifest(manifest: Path) -> Iterator[tuple[str, Sample]]:
    """Each file's split and sample."""
    types = AttackTypes()
    lines_of: dict[str, int] = {}
    for line, cells in read_rows(manifest, read_text(manifest), _COLUMNS, _COLUMNS[:2], _SYNONYMS):
        path, label, subject, attack_type, split = map(unescape, cells)
        name, is_live = posixpath.normpath(path.replace("\\", "/")), labels.is_live(label)
        where = f"{manifest}, line {line}"
        if not path or "\0" in path:
            raise LivenessError(f"{where}: the path is empty or damaged.")
        if is_live is None:
            # Not 0 and 1: data sets disagree on which of them is live.
            raise LivenessError(f"{where}: the label {label!r} is not {labels.LABELS}.")
        if split and not labels.split_named(split):
            raise LivenessError(f"{where}: the split {split!r} is not train, dev or test.")
        if lines_of.setdefault(name, line) != line:
            raise LivenessError(f"{where}: {path} is already on line {lines_of[name]}.")
        attack_type = types.of_row(is_live, attack_type)
        sample = Sample(name, manifest.parent / name, labels.subject_named(subject), attack_type)
        yield labels.split_named(split) or UNSPLIT, sample
    types.refuse_contradictions(manifest)
