"""From the paths that a user gives to the files that may hold messages."""

import glob
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from weibo_weak.errors import InputError
from weibo_weak.recipe import as_paths
from weibo_weak.store.manifest import MARKER, Manifest
from weibo_weak.store.remote import RemoteFile, list_objects

_SYSTEM_FILES = {"__MACOSX", "__pycache__", "node_modules", "Thumbs.db", "desktop.ini"}
# What Spark, Dask and Hugging Face keep beside the data.
_BOOKKEEPING = re.compile(
    r"_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_.*)|cache-\w+\.arrow"
    r"|dataset_(infos?|dict)\.json|.*_\$folder\$"
)
_NOT_DATA = re.compile(
    r"\.(md|rst|pdf|docx?|pptx?|html?|css|js|py|pyc|ipynb|r|java|c|cpp|go|sh|bat|sql|toml|ya?ml"
    r"|ini|cfg|lock|log|png|jpe?g|gif|webp|bmp|svg|ico|mp3|mp4|mov|ttf|otf|exe|dll|so|bin|pkl"
    r"|pickle|model|h5|pt|pth|ckpt|np[yz]|safetensors|vec|dic|dict|db-wal|db-shm|db-journal)$"
    r"|^(readme|licen[cs]e|copying|changelog|makefile|dockerfile|requirements)(\.\w+)?$"
    r"|^(config|settings|package|package-lock|manifest|state)\.json$|(^|\.)rejected\.jsonl$"
    r"|(stop_?words?|停用词|user_?dict|^vocab|^dict\b|user_id_list)[^.]*\.txt$",
    re.IGNORECASE,
)


class File(NamedTuple):
    """A file by its absolute path, and by the short name that datasets and summaries use.

    It `is_named` if the user gave this very file, and not a folder or a glob.
    """

    path: Path | RemoteFile
    name: str
    is_named: bool = False
    has_siblings: bool = False

    @property
    def size(self) -> int:
        """The bytes that it takes where it is stored."""
        return self.path.stat().st_size if isinstance(self.path, Path) else self.path.size


class Found(NamedTuple):
    """The files to read, in order, and the names of those that are plainly not data."""

    files: list[File]
    skipped: list[str]


def find_files(paths: str | Path | Iterable[str | Path]) -> list[Path | RemoteFile]:
    """The absolute paths of the files that `discover` finds."""
    return [file.path for file in discover(paths).files]


def discover(paths: str | Path | Iterable[str | Path]) -> Found:
    """Expand files, folders, globs and addresses: in the order given, sorted, each file once.

    Hidden files and folders that weibo-weak wrote are left out, unless they are named.
    """
    given = as_paths(paths)
    files: dict[Path | RemoteFile, str] = {}
    skipped, named = [], set()
    for path in given:
        for found, name in _objects(path) if isinstance(path, str) else _expand(path.expanduser()):
            is_named = str(found) == str(path if isinstance(path, str) else path.expanduser())
            if "_delta_log" in name.split("/"):
                raise InputError(
                    f"{path} holds a Delta table, whose files may have deleted rows. Export it "
                    "as Parquet."
                )
            if is_not_data(name) and not (len(given) == 1 and is_named):
                skipped.append(printable(name))
                continue
            found = found.resolve() if isinstance(found, Path) else found
            files.setdefault(found, name)
            named.update([found] * is_named)
    # Files of the same name are told apart by the folders above them.
    depth = 1
    while len(uses := Counter(files.values())) < len(files):
        depth += 1
        for found, name in files.items():
            if uses[name] > 1:
                files[found] = PurePath(*found.parts[-depth:]).as_posix()
    folders = Counter(found.parts[:-1] for found in files)
    return Found(
        [
            File(found, printable(name), found in named, folders[found.parts[:-1]] > 1)
            for found, name in files.items()
        ],
        skipped,
    )


def is_hidden_or_system(name: str) -> bool:
    """Whether a file or folder is hidden, or something that a system or Office left behind."""
    return (
        name.startswith((".", "~$")) or name in _SYSTEM_FILES or bool(_BOOKKEEPING.fullmatch(name))
    )


def is_not_data(name: str) -> bool:
    """Whether a file's name says that it is a document, code, a picture or a word list."""
    return _NOT_DATA.search(PurePath(name).name) is not None


def may_hold_texts(name: str) -> bool:
    """Whether a file that `is_not_data` is still of a kind in which people keep messages."""
    return re.search(r"(?i)\.(log|sql|docx?|pdf|html?|pkl|pickle)$", name) is not None


def printable(name: str) -> str:
    """A file name that can be stored even if it was written in another encoding."""
    return name.encode(errors="replace").decode()


def _objects(address: str) -> Iterator[tuple[RemoteFile, str]]:
    for file, name in list_objects(address):
        if not any(is_hidden_or_system(s) and s not in address.split("/") for s in file.parts):
            yield file, name


def _expand(path: Path) -> Iterator[tuple[Path, str]]:
    if path.exists() or path.is_symlink():
        matches = [path]
    else:
        names = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (absolute patterns)
        matches = [match for match in map(Path, names) if not _is_passed_over(match, path)]
    if not matches:
        raise InputError(f"{path}: no such file or folder, and no name matches it as a pattern.")
    for match in matches:
        if match.is_dir():
            root = match.resolve()
            for file in _own_parts(root) if (root / MARKER).exists() else _walk(root, set()):
                yield file, file.relative_to(root.parent).as_posix()
        elif match.is_file():
            yield match, match.name
        elif not match.exists():
            raise _broken_link(match)
        else:
            raise InputError(f"{match} is a pipe or a device. Save its content to a file first.")


def _is_passed_over(match: Path, pattern: Path) -> bool:
    """Whether a wildcard matched a hidden or system file, or one in a folder of weibo-weak's."""
    return any(
        is_hidden_or_system(step.name) or (step / MARKER).exists()
        for step in (match, *match.parents)
        if step not in pattern.parents
    )


def _own_parts(folder: Path) -> list[Path]:
    manifest = Manifest.read(folder, "messages", "distant")
    manifest.check_stored(folder)
    return [folder / part.name for part in manifest.parts]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # A link back to a folder above.
        return
    seen.add(folder.resolve())
    for name in sorted(path.name for path in folder.iterdir()):
        path = folder / name
        if is_hidden_or_system(name):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not (path / MARKER).exists():
            yield from _walk(path, seen)
        elif not path.exists():
            raise _broken_link(path)


def _broken_link(path: Path) -> InputError:
    return InputError(f"{path} is a link to nothing, or to itself. Mend or remove it.")
