"""Claiming a folder for one run, and writing files that appear whole or not at all."""

import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from weibo_weak.errors import StoreError
from weibo_weak.store.manifest import MARKER, Manifest

LOCK = ".lock"
WORK = ".work"
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", LOCK}


def check_local(out: Path) -> None:
    """Refuse an address such as s3://bucket, which as a path has a folder called `s3:`."""
    if any(re.fullmatch(r"[a-zA-Z][a-zA-Z0-9]+:", part) for part in out.parts):
        raise StoreError(
            "--out must be a local path, not an address. Upload the result afterwards."
        )


def check_ours(folder: Path, kind: str) -> None:
    """Refuse `folder` unless it is absent, empty, or an earlier result of the same kind."""
    check_local(folder)
    try:
        str(folder).encode()
    except UnicodeEncodeError:  # Arrow and Polars could not open the parts.
        raise StoreError(f"{str(folder)!r} is not UTF-8. Give --out a name that is.") from None
    if not folder.exists():
        return
    if not folder.is_dir():
        raise StoreError(f"{folder} is a file. Give --out a new or empty folder.")
    if (folder / MARKER).is_file():
        found = (folder / MARKER).read_text(encoding="utf-8") or kind
    elif {entry.name for entry in folder.iterdir()} <= _LITTER:
        return
    else:
        # A copy made without hidden files still has its manifest.
        try:
            found = Manifest.read(folder).kind
        except StoreError:
            raise StoreError(
                f"{folder} has files that weibo-weak did not make. Give --out a new or empty "
                "folder."
            ) from None
    if found != kind:
        raise StoreError(f"{folder} is a `{found}` folder, not `{kind}`. Give --out another one.")


@contextmanager
def claim(folder: Path, kind: str) -> Iterator[None]:
    """Hold `folder` against other runs. The system frees the lock if this process dies.

    If the work fails and leaves nothing worth keeping, a folder made here is removed again.
    """
    from filelock import FileLock, Timeout

    check_ours(folder, kind)
    is_new = not folder.exists()
    _make_folder(folder)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise StoreError(
            f"Another run is writing {folder}. Wait for it, or give --out another folder."
        ) from None
    try:
        (folder / MARKER).write_text(kind, encoding="utf-8")
        for abandoned in folder.glob(".*.unfinished"):
            abandoned.unlink()
        yield
    finally:
        lock.release()
        if is_new and not any(
            path.is_file() and path.name not in (LOCK, MARKER) for path in folder.rglob("*")
        ):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name that becomes `path` if the block succeeds.

    What a killed process left on its way to the same `path` is removed.
    """
    _make_folder(path.parent)
    target = f"{zlib.crc32(os.fsencode(path.name)):08x}"
    for abandoned in path.parent.glob(f".{target}-*.unfinished"):
        with suppress(OSError):
            abandoned.unlink()
    temporary = path.with_name(f".{target}-{uuid.uuid4().hex[:8]}.unfinished")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    """Write a file that appears whole or not at all."""
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def _make_folder(folder: Path) -> None:
    check_local(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise StoreError(
            f"{error.filename} is a file, or a link that leads nowhere. Give --out another path."
        ) from None
