"""A text file as blocks of UTF-8, whatever its encoding. Bytes that do not decode stay invalid."""

import codecs
from collections.abc import Iterator
from functools import cached_property

import chardet

from weibo_weak.errors import InputError
from weibo_weak.readers import limits
from weibo_weak.readers.fields import NoMessages
from weibo_weak.readers.sources import HEAD, InputFile, Span

BOM = "\ufeff"
_ENCODINGS = ["utf-8", "utf-8-sig", "gb18030", "utf-16"]
_TEXT_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xml")
_KEEP_INVALID = "weibo_weak.invalid"


class TextFile:
    """A source, its encoding, and its first lines as `head`."""

    def __init__(self, source: InputFile, encoding: str | None) -> None:
        self.source = source
        encoding = encoding or _detect(source.head)
        if encoding is None:
            error = InputError if source.suffix in _TEXT_SUFFIXES else NoMessages
            raise error(f"{source.name}: not readable as text. If it is text, give --encoding.")
        try:
            b"\0\0\0\0".decode(encoding, "ignore")
        except LookupError:
            raise InputError(f"No encoding is called `{encoding}`. Try utf-8 or gb18030.") from None
        self.encoding = codecs.lookup(encoding).name
        self._is_utf8 = self.encoding in ("utf-8", "utf-8-sig")
        head = next(self._as_utf8(iter([source.head])))
        self._ends_lines_with_cr = head.count(b"\r") > 2 * head.count(b"\n")
        self.head = self._with_line_feeds(head).decode(errors="surrogateescape")
        self.is_short = len(source.head) < HEAD

    @cached_property
    def lines(self) -> list[str]:
        """Up to 200 whole lines from the start, stripped, without the blank ones."""
        lines = self.head.split("\n")
        whole = lines if self.is_short else lines[:-1]
        return [line for raw in whole[:200] if (line := raw.lstrip(BOM).strip())]

    @property
    def is_seekable(self) -> bool:
        """Whether a span of the file is a span of its UTF-8."""
        return self.source.is_plain and self._is_utf8 and not self._ends_lines_with_cr

    def chunks(self, span: Span | None = None) -> Iterator[bytes]:
        """The UTF-8, cut anywhere."""
        is_read = self.is_short and span is None
        raw = iter([self.source.head]) if is_read else self.source.chunks(span)
        return map(self._with_line_feeds, self._as_utf8(raw))

    def blocks(self, span: Span | None = None, end: bytes = b"\n") -> Iterator[bytes]:
        """The UTF-8, cut after an `end` byte."""
        rest = b""
        for chunk in self.chunks(span):
            cut = chunk.rfind(end) + 1
            if cut:
                is_whole = cut == len(chunk) and not rest
                yield chunk if is_whole else b"".join((rest, memoryview(chunk)[:cut]))
                rest = b""
            rest += chunk[cut:]
            if len(rest) > limits.LINE_BYTES:
                raise InputError(
                    f"{self.source.name} has a line of more than {limits.LINE_BYTES >> 20} MB, "
                    "which is the limit. Save it with one message a line."
                )
        if rest:
            yield rest

    def whole_lines(self, span: Span) -> Span:
        """`span` with both ends moved to the start of a line."""
        return self.line_start(span[0]), self.line_start(span[1])

    def line_start(self, offset: int) -> int:
        """Where the first line after byte `offset` starts. The file's start stays its start."""
        if offset == 0:
            return 0
        for chunk in self.source.chunks((offset, self.source.size), HEAD):
            if cut := chunk.find(b"\n") + 1:
                return offset + cut
            offset += len(chunk)
        return self.source.size

    def _with_line_feeds(self, chunk: bytes) -> bytes:
        return chunk.replace(b"\r", b"\n") if self._ends_lines_with_cr else chunk

    def _as_utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        if self._is_utf8:
            yield from chunks
            return
        # A lone surrogate cannot be UTF-8, so the reader finds the row that held the bytes.
        codecs.register_error(_KEEP_INVALID, _mark_invalid)
        decoder = codecs.getincrementaldecoder(self.encoding)(_KEEP_INVALID)
        try:
            for chunk in chunks:
                yield decoder.decode(chunk).encode(errors="surrogatepass")
            yield decoder.decode(b"", final=True).encode(errors="surrogatepass")
        except UnicodeError as error:
            raise InputError(f"{self.source.name}: {error}. Give another --encoding.") from None


def _detect(head: bytes) -> str | None:
    """chardet rejects an encoding for one bad byte, so we give it the likelier as a fallback."""
    valid, plain = (len(head.decode(name, "ignore").encode()) for name in ("utf-8", "ascii"))
    likely = "utf-8" if len(head) - valid <= valid - plain else "gb18030"
    return chardet.detect(head, include_encodings=_ENCODINGS, no_match_encoding=likely)["encoding"]


def _mark_invalid(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding.startswith("gb") and error.object[error.start] == 0x80:  # As on Windows.
        return "€", error.start + 1
    return "\udcff", error.end
