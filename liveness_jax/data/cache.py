"""The face cache: for each source file and settings, a line of JSON followed by the crops' raw bytes.

Entries are named by the source's content, appear whole or not at all, and never change. So runs can share
the cache, and a kill costs only the files that were in hand.
"""

import contextlib
import dataclasses
import hashlib
import json
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs
from jaxtyping import Int, UInt8

from liveness_jax.errors import LivenessError
from liveness_jax.faces.crop import Crops
from liveness_jax.files import open_atomically, write_atomically

# Raise it with any change to the entries or to the crops in them.
VERSION = 1
# Smaller files are hashed faster than a stored digest is looked up.
_REMEMBERED_FROM_BYTES = 2**18
_SCRATCH_IN_MEMORY_BYTES = 2**24


def cache_folder(given: str) -> Path:
    return Path(given or platformdirs.user_cache_path("liveness_jax")).expanduser()


@dataclasses.dataclass(frozen=True, slots=True)
class Entry:
    """The faces of one presentation."""

    path: Path
    source_digest: str
    offset: int
    count: int
    frames_read: int
    channel_sums: tuple[float, ...]

    def frame_numbers(self) -> list[int]:
        with _reading(self.path) as file:
            return json.loads(file.readline())["frames"]


class FaceCache:
    def __init__(self, folder: Path, roots: Sequence[Path]) -> None:
        """`roots` are those of the data, which is only ever read."""
        self._folder = folder / f"faces-v{VERSION}"
        for root in roots:
            if self._folder.resolve().is_relative_to(root.resolve()):
                raise LivenessError(
                    f"The cache {folder} lies inside the data set {root}, which is never written to. "
                    "Choose another with --config.data.cache=DIR."
                )

    def digest(self, source: Path) -> str:
        """Of the file's bytes. A large file is read again only if its size or times have changed."""
        try:
            status = source.stat()
            if not stat.S_ISREG(status.st_mode):
                raise LivenessError(f"{source}: not a file.")
            if not status.st_size:
                raise LivenessError(f"{source}: damaged, as it is empty.")
            note = None
            if status.st_size >= _REMEMBERED_FROM_BYTES:
                version = [str(source.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
                note = self._path("digests", version)
                if note.is_file() and len(noted := note.read_text()) == 2 * hashlib.sha256().digest_size:
                    return noted
            with source.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise LivenessError(f"{source}: {error.strerror}.") from error
        if note:
            write_atomically(note, digest, shared=True)
        return digest

    def find(self, source_digest: str, recipe: object) -> Entry | None:
        """`recipe` is everything else that decides the crops. A damaged entry counts as absent."""
        path = self._path("crops", [source_digest, recipe])
        try:
            with path.open("rb") as file:
                header, offset = json.loads(file.readline()), file.tell()
            if path.stat().st_size != offset + header["bytes"]:
                return None
            return _entry(path, source_digest, offset, header)
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def store(self, source_digest: str, recipe: object, crops: Crops) -> Entry:
        path = self._path("crops", [source_digest, recipe])
        header = {name: getattr(crops, name) for name in ("frames", "frames_read", "channel_sums")}
        with crops.pixels, open_atomically(path, shared=True) as file:
            offset = file.write(json.dumps(header | {"bytes": crops.pixels.tell()}).encode() + b"\n")
            crops.pixels.seek(0)
            shutil.copyfileobj(crops.pixels, file)
        return _entry(path, source_digest, offset, header)

    def open_scratch(self) -> IO[bytes]:
        """On the cache's disk, since the temporary folder may be held in memory."""
        self._folder.mkdir(parents=True, exist_ok=True)
        return tempfile.SpooledTemporaryFile(_SCRATCH_IN_MEMORY_BYTES, dir=str(self._folder))

    def _path(self, kind: str, key: object) -> Path:
        name = hashlib.sha256(json.dumps(key).encode()).hexdigest()
        return self._folder / f"{kind}/{name[:2]}/{name[2:40]}"


def _entry(path: Path, source_digest: str, offset: int, header: dict[str, Any]) -> Entry:
    sums = tuple(header["channel_sums"])
    return Entry(path, source_digest, offset, len(header["frames"]), header["frames_read"], sums)


class CachedFaces:
    """The faces of some entries, numbered end to end and read on demand."""

    def __init__(self, entries: Sequence[Entry], shape: tuple[int, int, int]) -> None:
        self.entries, self.shape = entries, shape
        self.counts = np.array([entry.count for entry in entries], int)
        self.starts = np.cumsum(self.counts) - self.counts

    def __len__(self) -> int:
        return int(self.counts.sum())

    def owners(self, rows: Int[np.ndarray, "rows"]) -> Int[np.ndarray, "rows"]:
        """The entry that each face is from."""
        return np.searchsorted(self.starts, rows, "right") - 1

    def __getitem__(self, rows: Int[np.ndarray, "rows"]) -> UInt8[np.ndarray, "rows size size channels"]:
        # Read and not mapped: mapped pages would count as our memory, and each file would stay open.
        faces = np.empty((len(rows), *self.shape), np.uint8)
        for face, row, owner in zip(faces, rows.tolist(), self.owners(rows).tolist(), strict=True):
            entry = self.entries[owner]
            with _reading(entry.path) as file:
                file.seek(entry.offset + (row - int(self.starts[owner])) * face.size)
                face[:] = np.frombuffer(file.read(face.size), np.uint8).reshape(self.shape)
        return faces


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except (OSError, ValueError) as error:
        raise LivenessError(
            f"{path} in the face cache was removed or damaged. The same command makes it again, and resumes."
        ) from error
