"""Objects in S3 and other stores, read through fsspec, which only an address imports."""

import io
import re
import time
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple, TypeVar

from weibo_weak.errors import InputError, SetupError, StoreError

_SCHEMES = ("s3", "s3a", "oss", "gs", "gcs", "hdfs", "hf")
_CREDENTIALS = re.compile(r"://([^/]*@|[^/]*:(?!\d+(/|$)))|\?[\w-]+=")
# What a store may report about an object that changes with its content, best first.
_VERSIONS = ("ETag", "etag", "generation", "blob_id", "LastModified", "mtime")
# The seconds to wait before each further try.
_PAUSES = (0.5, 2.0, 5.0)
_Result = TypeVar("_Result")


class RemoteFile(NamedTuple):
    """An object as it was listed. It holds no credentials: each process finds its own."""

    address: str
    size: int
    version: str

    def __str__(self) -> str:
        return self.address

    @property
    def parts(self) -> tuple[str, ...]:
        """The scheme, the bucket, the folders and the name."""
        return PurePosixPath(self.address).parts

    def open(self, mode: str = "rb") -> IO[bytes]:
        """The bytes, fetched range by range as they are read."""
        return io.BufferedReader(_Ranges(self), 256 << 10)


def list_objects(address: str) -> list[tuple[RemoteFile, str]]:
    """The objects that an address names, by itself or as a folder or glob, in order.

    Each comes with its name: the object or folder that matched, and what lies below that.
    """
    scheme = address.partition("://")[0]
    if _CREDENTIALS.search(address):
        raise InputError(
            f"The {scheme}:// address has credentials or a query in it. Take them out, and give "
            "credentials through the environment or the store's own configuration file."
        )
    if scheme not in _SCHEMES:
        raise InputError(
            f"{scheme}:// is not read. Download the file, or use s3, oss, gs, hdfs or hf."
        )
    system, path = _connect(address)
    # Some systems leave the host, or the slash after it, out of their paths.
    root = re.sub(r"(?<=://)([^/]*).*", r"\1" if scheme == "hdfs" else "", address)
    system.invalidate_cache()
    found = []
    for match, info in sorted(_fetch(address, lambda: _matches(system, path)).items()):
        below = {match: info}
        if info["type"] == "directory":
            below = _fetch(address, lambda: system.find(match, detail=True))  # noqa: B023
        start = match.rstrip("/").rfind("/") + 1
        found += [
            (RemoteFile(root + key, info["size"], _version(info)), key[start:])
            for key, info in sorted(below.items(), key=lambda item: item[0].split("/"))
            if info["type"] == "file" and not key.endswith("/")
        ]
    if not found:
        raise InputError(
            f"{address}: no such object or folder, and no name matches it as a pattern."
        )
    return found


def _matches(system: Any, path: str) -> Any:
    try:
        return {path: system.info(path)}
    except FileNotFoundError:
        return system.glob(path, detail=True) if re.search(r"[*?\[]", path) else {}


def _connect(address: str) -> tuple[Any, str]:
    try:
        from fsspec.core import url_to_fs
    except ImportError:
        raise SetupError.missing_extra("storage", "Reading from an address") from None
    try:
        system, path = url_to_fs(address)
    except (ImportError, OSError, ValueError) as error:
        raise SetupError(f"{address} cannot be opened here: {error}") from None
    return system, path


def _version(info: dict[str, Any]) -> str:
    return next((str(info[key]) for key in _VERSIONS if info.get(key)), "")


def _fetch(address: str, request: Callable[[], _Result]) -> _Result:
    """The result of a request, tried again if it fails in a way that may pass.

    The error is no `InputError`, so the file is never skipped as a bad one.
    """
    pauses = iter(_PAUSES)
    while True:
        try:
            return request()
        except Exception as error:  # Each store's library has exceptions of its own.
            kind = type(error).__name__
            if kind == "FileExpired" or isinstance(error, FileNotFoundError):
                raise _changed(address) from None
            is_final = isinstance(error, PermissionError) or "Credentials" in kind
            if is_final or (pause := next(pauses, None)) is None:
                # A signed request has the key's id in its query.
                reason = re.sub(r"\?\S*|(?<=://)\S*@", "", " ".join(str(error).split()))
                raise StoreError(
                    f"{address} could not be read ({reason or kind}). Check the connection and "
                    "your credentials, and run the command again."
                ) from None
        time.sleep(pause)


def _changed(address: str) -> StoreError:
    return StoreError(f"{address} changed or vanished while it was read. Run the command again.")


class _Ranges(io.RawIOBase):
    def __init__(self, file: RemoteFile) -> None:
        self.file, self.position = file, 0
        system, path = _connect(file.address)
        # A worker may remember an older listing.
        system.invalidate_cache(path)
        self.source = _fetch(file.address, lambda: system.open(path, "rb", cache_type="none"))
        if _version(_fetch(file.address, lambda: system.info(path))) != file.version:
            raise _changed(file.address)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = max(0, (0, self.position, self.file.size)[whence] + offset)
        return self.position

    def readinto(self, buffer: Any) -> int:
        def request() -> Any:
            self.source.seek(self.position)
            return self.source.read(len(buffer))

        data = _fetch(self.file.address, request) if self.position < self.file.size else b""
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)
