"""The normalized release of the NUAA Photograph Imposter Database (Tan, Li, Liu and Jiang, 2010)."""

import re
from pathlib import Path, PureWindowsPath

from ml_collections import ConfigDict

from liveness_jax.data.dataset import Index, Sample
from liveness_jax.errors import LivenessError
from liveness_jax.files import read_text

OFFICIAL_COUNTS = {
    ("train", "client"): 1743,
    ("train", "imposter"): 1748,
    ("test", "client"): 3362,
    ("test", "imposter"): 5761,
}
MAX_WRAPPER_FOLDERS = 3
_MARKER = "client_train_normalized.txt"
_EXPECTED = f"NUAA's normalized release (NormalizedFace), which holds {_MARKER} and ClientNormalized"
_IMAGE_NAME = re.compile(r"(?P<subject>\d+)(_\d+){4}\.bmp")


def index_nuaa(settings: ConfigDict) -> Index:
    root = _find_release(settings.root)
    splits: dict[str, list[Sample]] = {"train": [], "test": []}
    listed_in: dict[str, Path] = {}
    warnings = []
    folders = {role: _class_folder(root, role) for role in ("client", "imposter")}
    for (split, role), official in OFFICIAL_COUNTS.items():
        listing = _entry(root, f"{role}_{split}_normalized.txt")
        samples = _read_listing(listing, role, *folders[role])
        for sample in samples:
            if sample.name in listed_in:
                raise LivenessError(f"{listing}: {sample.name} is already in {listed_in[sample.name].name}.")
            listed_in[sample.name] = listing
        if len(samples) != official:
            warnings.append(
                f"Not the complete official copy: {listing.name} lists {len(samples):,} images, "
                f"not {official:,}."
            )
        splits[split] += samples
    return Index("NUAA (normalized)", root, splits, 1, "nuaa_normalized", warnings=tuple(warnings))


def _find_release(given: str) -> Path:
    if not given:
        raise LivenessError(f"Give --config.data.root=DIR, the folder of {_EXPECTED}.")
    root = Path(given).expanduser()
    if not root.is_dir():
        cause = "is a file; unpack it first" if root.exists() else "does not exist"
        raise LivenessError(f"The data root {root} {cause}. It should be the folder of {_EXPECTED}.")
    level = [root]
    for _ in range(MAX_WRAPPER_FOLDERS + 1):
        found = [folder for folder in level if _MARKER in _entries(folder)]
        if len(found) > 1:
            raise LivenessError(f"{root} holds several copies of NUAA. Name one: {found[0]}, {found[1]}.")
        if found:
            return found[0]
        level = [path for folder in level for path in _entries(folder).values()]
    raise LivenessError(f"The data root {root} does not hold {_EXPECTED}.")


def _entries(folder: Path) -> dict[str, Path]:
    """By lower-case name: the release's own readme and its files disagree on case."""
    try:
        return {path.name.lower(): path for path in sorted(folder.iterdir())}
    except (NotADirectoryError, FileNotFoundError, PermissionError):
        return {}


def _entry(root: Path, name: str) -> Path:
    path = _entries(root).get(name.lower())
    if path is None:
        raise LivenessError(f"{root}: {name} is missing from this copy of NUAA.")
    return path


def _class_name(role: str) -> str:
    return f"{role.capitalize()}Normalized"


def _class_folder(root: Path, role: str) -> tuple[Path, dict[str, Path]]:
    """The folder, and its files by their lower-case path in it."""
    folder = _entry(root, _class_name(role))
    on_disk = {
        f"{subject}/{name}": path
        for subject, subject_folder in _entries(folder).items()
        for name, path in _entries(subject_folder).items()
    }
    return folder, on_disk


def _read_listing(listing: Path, role: str, folder: Path, on_disk: dict[str, Path]) -> list[Sample]:
    samples = []
    for number, line in enumerate(read_text(listing).splitlines(), 1):
        # Some mirrors put a path of their own in front, so only the last two parts count.
        parts = PureWindowsPath(line.strip().lower()).parts[-2:]
        if not parts:
            continue
        match = _IMAGE_NAME.fullmatch(parts[-1])
        if not match or len(parts) < 2:
            raise LivenessError(
                f"{listing}, line {number}: {line!r} is not a path like 0001\\0001_00_00_01_0.bmp."
            )
        relative = "/".join(parts)
        samples.append(
            Sample(
                name=f"{_class_name(role)}/{relative}",
                path=on_disk.get(relative, folder / relative),
                subject=str(int(match["subject"])),
                attack_type="" if role == "client" else "print",
            )
        )
    return samples
