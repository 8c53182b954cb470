"""What an interrupted training resumes from: its arrays, and a record of its progress."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from weibo_weak.store.folders import write_file
from weibo_weak.store.manifest import checksum

CHECKPOINT_SECONDS = 10.0
# Training stands still while a file is written, so a larger one than this is written less often.
_USUAL_BYTES = 50e6

Progress = TypeVar("Progress", bound=msgspec.Struct)
Arrays = Mapping[str, NDArray[Any]]


class Checkpoint:
    """A file whose name is `path` plus its checksum. With no path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._saved = path, time.monotonic()

    def resume(self, arrays: Arrays, fresh: Progress) -> Progress:
        """Overwrite `arrays` and give the saved progress, or `fresh` if no file is whole."""
        for path in self._files():
            if path.suffix == f".{checksum(path)}":
                saved = safetensors.numpy.load_file(path)
                for name, array in arrays.items():
                    array[:] = saved[name]
                return msgspec.json.decode(saved["progress"].tobytes(), type=type(fresh))
        return fresh

    def save_if_due(self, arrays: Arrays, progress: msgspec.Struct) -> None:
        """Write a new file, and then remove the one before."""
        size = sum(array.nbytes for array in arrays.values())
        pause = CHECKPOINT_SECONDS * max(1, size / _USUAL_BYTES)
        if self._path is None or time.monotonic() - self._saved < pause:
            return
        earlier = self._files()
        record = np.frombuffer(msgspec.json.encode(progress), np.uint8)
        write_file(self._path, safetensors.numpy.save({**arrays, "progress": record}))
        self._path.replace(self._path.with_suffix(f".{checksum(self._path)}"))
        for path in earlier:
            path.unlink()
        self._saved = time.monotonic()

    def _files(self) -> list[Path]:
        return list(self._path.parent.glob(f"{self._path.name}.*")) if self._path else []
