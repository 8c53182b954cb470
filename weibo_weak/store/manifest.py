"""The manifest: what a finished folder holds, what it was made from, and what was dropped."""

from pathlib import Path
from typing import Any

import msgspec
import xxhash

from weibo_weak.errors import StoreError

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
MARKER = ".weibo-weak"


class Part(msgspec.Struct, frozen=True):
    """A file of a folder. `checksum` is the XXH3-64 of its bytes."""

    name: str
    size: int
    checksum: str
    rows: int = 0

    @classmethod
    def of(cls, path: Path, rows: int = 0) -> "Part":
        """Describe the file as it is now."""
        return cls(path.name, path.stat().st_size, checksum(path), rows)

    def is_at(self, path: Path) -> bool:
        """Whether `path` has exactly this part's bytes."""
        return path.is_file() and (path.stat().st_size, checksum(path)) == (
            self.size,
            self.checksum,
        )

    def read(self, folder: Path) -> bytes:
        """The part's bytes. Nothing that differs from what was written reaches a kernel."""
        path = folder / self.name
        if not path.is_file() or content_checksum(content := path.read_bytes()) != self.checksum:
            raise _refusal(path)
        return content

    def checked(self, folder: Path) -> Path:
        """The part's path, once its bytes have been found unchanged."""
        if not self.is_at(folder / self.name):
            raise _refusal(folder / self.name)
        return folder / self.name


def _refusal(path: Path) -> StoreError:
    state = "damaged: its checksum has changed" if path.exists() else "missing"
    return StoreError(f"{path} is {state}. Run the command that made {path.parent} again.")


class Manifest(msgspec.Struct, kw_only=True):
    """`rows_in` equals `rows_out` plus the sum of `dropped`.

    `details` are what later stages read, and `datasets.py` gives their type for each `kind`.
    `statistics` are only for people, so a change in them makes no later stage out of date.
    """

    format_version: int = FORMAT_VERSION
    kind: str
    revision: str = ""
    settings: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    rows_in: int = 0
    rows_out: int = 0
    dropped: dict[str, int] = {}
    notes: list[str] = []
    details: dict[str, Any] = {}
    statistics: dict[str, Any] = {}
    parts: list[Part] = []
    files: list[Part] = []

    @classmethod
    def read(cls, folder: Path, *kinds: str) -> "Manifest":
        """The manifest of a finished folder, which must be one of `kinds` if any is named."""
        path = folder / MANIFEST
        if not path.is_file():
            raise StoreError(f"{folder}: {_why_no_manifest(folder)}")
        try:
            fields = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
            version = fields.get("format_version")
            if version not in range(1, FORMAT_VERSION + 1):
                raise StoreError(
                    f"{path} has format version {version}, and this weibo-weak reads up to "
                    f"version {FORMAT_VERSION}. Upgrade weibo-weak."
                )
            seal = fields.pop("checksum", None)
            manifest = msgspec.convert(fields, cls)
        except msgspec.DecodeError as error:
            raise StoreError(f"{path} is damaged ({error}). Make {folder} again.") from None
        if seal != digest(fields):
            raise StoreError(f"{path} is damaged or was edited. Make {folder} again.")
        if kinds and manifest.kind not in kinds:
            wanted = " or ".join(f"`{kind}`" for kind in kinds)
            raise StoreError(f"{folder} is a `{manifest.kind}` folder; this step needs {wanted}.")
        return manifest

    def encode(self) -> bytes:
        """Indented JSON, with a checksum of its own content."""
        fields = plain(self)
        return msgspec.json.format(msgspec.json.encode({**fields, "checksum": digest(fields)}))

    def verified(self, folder: Path) -> "Manifest":
        """This manifest, once every file that it lists has been read and found whole."""
        for part in [*self.parts, *self.files]:
            part.checked(folder)
        return self

    def check_stored(self, folder: Path) -> None:
        """Refuse a folder that has counted its rows and not kept them."""
        if self.details.get("unstored"):
            raise StoreError(
                f"{folder} was made with ingest.store = false, so it has no messages, and this "
                "step needs them. Make it again with ingest.store = true."
            )

    def file(self, name: str) -> Part:
        """One of the files that lie beside the parts."""
        return next(file for file in self.files if file.name == name)

    def fingerprint(self) -> str:
        """Changes when, and only when, something changes that a later stage can read."""
        return digest([self.parts, self.files, self.details])


def plain(value: Any) -> Any:
    """`value` as it would come back from a JSON file."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=str))


def digest(value: Any) -> str:
    """A stable hash of anything that JSON can hold."""
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(value, enc_hook=str, order="sorted"))


def content_checksum(content: bytes) -> str:
    """The `checksum` that a file of these bytes would have."""
    return xxhash.xxh3_64_hexdigest(content)


def checksum(path: Path) -> str:
    """The XXH3-64 of a file of any size."""
    state = xxhash.xxh3_64()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 20):
            state.update(block)
    return state.hexdigest()


def file_stamp(path: Path) -> str:
    """Changes when a raw file is edited or replaced, at no cost in reading."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_run(folder: Path) -> bool:
    """Whether `folder` is that of a whole run."""
    return any((folder / name / MARKER).exists() for name in ("messages", "pretrained"))


def _why_no_manifest(folder: Path) -> str:
    if not folder.exists():
        return "no such folder."
    if is_run(folder):
        return f"this is a whole run. Name one of its folders, such as {folder / 'model'}."
    if (folder / MARKER).exists():
        return "unfinished. Run the command that was making it again, and it will carry on."
    return f"no {MANIFEST}, so weibo-weak did not make it."
