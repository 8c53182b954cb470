"""The bytes of a file or of a zip member, with any compression undone."""

import lzma
import re
import tempfile
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path, PurePath
from typing import IO, Any, cast

import pyarrow as pa
from isal import igzip, isal_zlib

from weibo_weak.errors import InputError
from weibo_weak.readers import limits
from weibo_weak.readers.discovery import File, is_hidden_or_system
from weibo_weak.store.remote import RemoteFile

BLOCK = 8 << 20
HEAD = 256 << 10
Span = tuple[int, int]
# An offset past the end of any file.
END = 1 << 62
_SAMPLE = 1 << 20

_COMPRESSION = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<bz2>BZh\d1AY)|(?P<xz>\xfd7zXZ)"
)
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
# zipfile raises RuntimeError for a password and for a method that it lacks.
_DAMAGE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_UNPACK = "Copy it again, or unpack what remains of it."


@dataclass(frozen=True)
class InputFile:
    """A file or a zip member. `size` is what it takes on disk; a zip member has no `path`.

    `parts` are its folders and its own name. It `has_siblings` if its folder has other inputs.
    `unzipped` is the size of a member outside its zip.
    """

    name: str
    size: int
    opener: Callable[[], IO[bytes]]
    parts: tuple[str, ...]
    has_siblings: bool
    path: Path | RemoteFile | None = None
    unzipped: int = 0

    @cached_property
    def compression(self) -> str | None:
        """The compression, by the first bytes and not by the name."""
        with reading(self.name), self.opener() as file:
            match = _COMPRESSION.match(file.read(8))
        return match.lastgroup if match else None

    @cached_property
    def head(self) -> bytes:
        """The first bytes, by which the format is told."""
        head = next(self.chunks(size=HEAD), b"")
        if self.compression and len(head) == HEAD and len(zlib.compress(head, 1)) < HEAD // 50:
            # Such a repetitive file may be past the limit: find out now, before any parsing.
            deque(self.chunks(), maxlen=0)
        return head

    @property
    def is_plain(self) -> bool:
        """Whether reading can start anywhere."""
        return self.path is not None and self.compression is None

    @property
    def takes_spans(self) -> bool:
        """Whether `chunks` and `peek` can be given a span."""
        return self.is_plain

    @property
    def suffix(self) -> str:
        """The extension in lower case, apart from that of the compression."""
        return PurePath(re.sub(r"\.(gz|zstd?|bz2|xz)$", "", self.name.lower())).suffix

    def unpacked_size(self) -> int:
        """The bytes that `chunks` yields. Of compressed ones, a generous guess from the start."""
        size = self.unzipped or self.size
        if not self.compression:
            return size
        with reading(self.name), self.opener() as file:
            start = file.read(_SAMPLE)
        sample, unpacked = replace(self, size=len(start), opener=partial(BytesIO, start)), 0
        with suppress(InputError):  # The sample is cut short.
            for chunk in sample.chunks(size=HEAD // 4):
                unpacked += len(chunk)
        return size * unpacked // len(start) * 3 // 2

    def chunks(self, span: Span | None = None, size: int | None = None) -> Iterator[bytes]:
        """All the bytes, or a span of a plain file, a piece at a time."""
        position, stop = span or (0, END)
        with reading(self.name), self.opener() as file:
            if position:
                file.seek(position)
            stream: Any = file
            if self.compression == "xz":
                stream = lzma.LZMAFile(file)  # noqa: SIM115 (closed with the file beneath it)
            elif self.compression == "gzip":
                stream = igzip.IGzipFile(fileobj=file)  # type: ignore[no-untyped-call]
            elif self.compression:
                stream = pa.CompressedInputStream(file, self.compression)
            while position < stop:
                count = min(size or BLOCK, stop - position)
                if self.is_plain and size is None:
                    # Ending on a line spares the reader a copy, which would hold the GIL.
                    file.seek(position + count)
                    count += len(file.readline(min(HEAD, stop - position - count)))
                    file.seek(position)
                if not (chunk := stream.read(count)):
                    return
                position += len(chunk)
                if self.compression:
                    check_expansion(self.name, self.size, position)
                yield chunk

    def peek(self, span: Span) -> Iterator[bytes]:
        """The bytes of `span`, for finding where a row starts."""
        return self.chunks((span[0], min(span[1], self.size)), HEAD)

    def beside(self, name: str) -> bytes:
        """A small local file in the same folder. Empty if this one is not local."""
        return self.path.with_name(name).read_bytes() if isinstance(self.path, Path) else b""

    @contextmanager
    def seekable(self) -> Iterator[Any]:
        """The bytes as a file in which Arrow can seek. An object is fetched range by range."""
        if isinstance(self.path, RemoteFile) and self.is_plain:
            with self.opener() as file:
                yield file
        else:
            with self.on_disk() as path, pa.OSFile(str(path)) as file:
                yield file

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A path to the bytes, for a library that must seek in them."""
        if isinstance(self.path, Path) and self.is_plain:
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "unpacked" + self.suffix)
            with path.open("wb") as file:
                file.writelines(self.chunks())
            yield path


@contextmanager
def open_inputs(file: File) -> Iterator[Iterable[InputFile]]:
    """The file itself, or the members of a zip by name."""
    path, name = file.path, file.name
    with reading(name):
        whole = InputFile(
            name, file.size, lambda: path.open("rb"), path.parts, file.has_siblings, path
        )
    if whole.compression or not whole.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield [whole]
        return
    with ExitStack() as stack:
        with reading(name):
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(whole.opener())))
        if is_workbook(archive):
            yield [whole]
            return
        check_expansion(name, whole.size, sum(member.file_size for member in archive.filelist))
        yield _members(archive, name)


def _members(archive: zipfile.ZipFile, name: str) -> Iterator[InputFile]:
    members = sorted(((_name(m), m) for m in archive.filelist), key=lambda pair: pair[0])
    members = [(inner, member) for inner, member in members if inner[-1:] not in ("", "/")]
    folders = Counter(PurePath(inner).parent for inner, _ in members)
    for inner, member in members:
        if not any(map(is_hidden_or_system, parts := PurePath(inner).parts)):
            opener, size = partial(archive.open, member), member.compress_size
            siblings = folders[PurePath(inner).parent] > 1
            yield InputFile(
                f"{name}/{inner}", size, opener, parts, siblings, None, member.file_size
            )


def _name(member: zipfile.ZipInfo) -> str:
    """Unless a name is marked as UTF-8, macOS wrote it in that, or Chinese Windows in GBK."""
    if member.flag_bits & 0x800:
        return member.filename
    raw = member.filename.encode("cp437", "replace")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("gb18030", "replace")


def is_workbook(archive: zipfile.ZipFile) -> bool:
    """Whether a zip is really a spreadsheet."""
    return not _WORKBOOK_MEMBERS.isdisjoint(archive.namelist())


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    """Refuse an archive that grows more than real messages do."""
    if unpacked > max(limits.EXPANSION_FLOOR, limits.EXPANSION * packed):
        raise InputError(
            f"{name} expands more than {limits.EXPANSION} times, which is the limit. If it really "
            "holds messages, unpack it first."
        )


@contextmanager
def reading(name: str, *errors: type[Exception], advice: str = _UNPACK) -> Iterator[None]:
    """Turn what a damaged file raises, and a library's own `errors`, into one message."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{name}: {error.strerror}. Check the path and its rights.") from None
    except (*_DAMAGE, cast(Any, isal_zlib.error), *errors) as error:
        if isinstance(error, NotImplementedError) or "too much memory" in str(error):
            raise InputError(
                f"{name} is packed in a way that is not read here, such as Deflate64 or "
                "zstd --long. Unpack it first."
            ) from None
        raise InputError(f"{name} is cut short, damaged or locked ({error}). {advice}") from None
