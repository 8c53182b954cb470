"""A text file as blocks of UTF-8, whatever its encoding. Bytes that do not decode stay invalid."""

import codecs
import re
from collections.abc import Iterator
from functools import cached_property
from io import BufferedIOBase
from itertools import chain

from weibo_weak.errors import InputError
from weibo_weak.readers import limits
from weibo_weak.readers.fields import NoMessages
from weibo_weak.readers.input_files import BLOCK, HEAD, InputFile, Span

BOM = "\ufeff"
STANDARD_INPUT = "standard input"
_UTF8 = ("utf-8", "utf-8-sig")
_ENCODINGS = [*_UTF8, "gb18030", "big5", "utf-16"]
# Short GBK can look like UTF-8's two-byte characters, so a line must have a longer one too.
_NARROW = rb"[^\n\x80-\xff]++|[\xc2-\xdf][\x80-\xbf]"
_WIDE = rb"[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
_UTF8_LINE = re.compile(rb"(?m)(\n(?:%b)*+(?:%b)(?:%b|%b)*+)$" % (_NARROW, _WIDE, _WIDE, _NARROW))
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
        self.encoding = _codec_name(encoding)
        head = b"".join(_as_utf8(iter([source.head]), self.encoding, source.name))
        # Line breaks inside quoted cells say nothing about how rows end.
        bare = re.sub(rb'"[^"]*"', b"", head) if b"\r" in head else b""
        self._ends_lines_with_cr = bare.count(b"\r") > 2 * bare.count(b"\n")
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
        return self.source.takes_spans and self.encoding in _UTF8 and not self._ends_lines_with_cr

    def chunks(self, span: Span | None = None) -> Iterator[bytes]:
        """The UTF-8, cut anywhere."""
        is_read = self.is_short and span is None
        raw = iter([self.source.head]) if is_read else self.source.chunks(span)
        return map(self._with_line_feeds, _as_utf8(raw, self.encoding, self.source.name))

    def blocks(self, span: Span | None = None, end: bytes = b"\n") -> Iterator[bytes]:
        """The UTF-8, cut after an `end` byte."""
        return _cut_after(end, self.chunks(span), self.source.name)

    def whole_lines(self, span: Span) -> Span:
        """`span` with both ends moved to the start of a line."""
        return self.line_start(span[0]), self.line_start(span[1])

    def line_start(self, offset: int) -> int:
        """Where the first line after byte `offset` starts. The file's start stays its start."""
        if offset == 0:
            return 0
        # A line that is longer still ends the reading of whichever span it starts in.
        for chunk in self.source.peek((offset, offset + limits.LINE_BYTES + 2 * BLOCK)):
            if cut := chunk.find(b"\n") + 1:
                return offset + cut
            offset += len(chunk)
        return self.source.size

    def _with_line_feeds(self, chunk: bytes) -> bytes:
        return chunk.replace(b"\r", b"\n") if self._ends_lines_with_cr else chunk


def stream_lines(stream: BufferedIOBase, encoding: str | None) -> Iterator[list[bytes]]:
    """The lines of standard input in UTF-8, as soon as they arrive."""
    chunks = _stream_as_utf8(iter(lambda: stream.read1(1 << 20), b""), encoding)
    for block in _cut_after(b"\n", chunks, STANDARD_INPUT):
        lines = block.removesuffix(b"\n").split(b"\n")
        yield [line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\r") for line in lines]
    yield []


def _stream_as_utf8(chunks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    """The encoding is told from the first chunk that is more than ASCII."""
    for chunk in chunks:
        plain = chunk.removeprefix(codecs.BOM_UTF8).strip()
        if encoding or not plain.isascii() or b"\0" in plain:
            # chardet takes 50 ms to load its models, and someone who types should not wait.
            encoding = encoding or ("utf-8" if _has_only_utf8_lines(plain) else None)
            name = _codec_name(encoding or _detect(chunk[:HEAD]) or "utf-8")
            yield from _as_utf8(chain([chunk], chunks), name, STANDARD_INPUT)
        elif b"???" in plain or 2 * plain.count(b"?") > len(plain):
            raise InputError(
                "Standard input has question marks and no Chinese. Windows PowerShell 5.1 pipes "
                "Chinese that way. Give the text with --text, or name a file."
            )
        else:
            yield chunk


def _cut_after(end: bytes, chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    rest = bytearray()
    for chunk in chunks:
        cut = chunk.rfind(end) + 1
        if cut:
            is_whole = cut == len(chunk) and not rest
            yield chunk if is_whole else b"".join((rest, memoryview(chunk)[:cut]))
            rest.clear()
        rest += chunk[cut:]
        if len(rest) > limits.LINE_BYTES:
            raise InputError(
                f"{name} has a line of more than {limits.LINE_BYTES >> 20} MB, which is the limit. "
                "Save it with one message a line."
            )
    if rest:
        yield bytes(rest)


def _codec_name(encoding: str) -> str:
    try:
        b"\0\0\0\0".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise InputError(f"No encoding is called `{encoding}`. Try utf-8 or gb18030.") from None
    return codecs.lookup(encoding).name


def _as_utf8(chunks: Iterator[bytes], encoding: str, name: str) -> Iterator[bytes]:
    """Lines that are UTF-8 already stay as they are: crawlers append them to files in GBK."""
    if encoding in _UTF8:
        yield from chunks
        return
    # A lone surrogate cannot be UTF-8, so the reader finds the row that held the bytes.
    codecs.register_error(_KEEP_INVALID, _mark_invalid)
    decoder, rest = codecs.getincrementaldecoder(encoding)(_KEEP_INVALID), b""
    is_wide = encoding.startswith(("utf-16", "utf-32"))
    try:
        for chunk in chain(chunks, [b""]):
            # The last line waits for its end, unless it is too long to be one message.
            cut = chunk.rfind(b"\n") + 1
            if is_wide or not chunk or len(rest) + len(chunk) - cut > limits.MESSAGE_BYTES:
                cut = len(chunk)
            elif not cut:
                rest += chunk
                continue
            # The pattern starts with a line feed, which is three times quicker to find than `^`.
            data, rest = b"".join((b"\n", rest, memoryview(chunk)[:cut])), chunk[cut:]
            pieces = [data] if is_wide else _UTF8_LINE.split(data)
            first = 0 if pieces[0] else 1
            pieces[first] = pieces[first][1:]
            pieces[::2] = [
                decoder.decode(pieces[at], not (chunk and at == len(pieces) - 1)).encode(
                    errors="surrogatepass"
                )
                for at in range(0, len(pieces), 2)
            ]
            if converted := b"".join(pieces):
                yield converted
    except UnicodeError as error:
        raise InputError(f"{name}: {error}. Give another --encoding.") from None


def _detect(head: bytes) -> str | None:
    """chardet rejects an encoding for one bad byte, so we give it the likelier as a fallback."""
    import chardet

    valid, plain = (len(head.decode(name, "ignore").encode()) for name in ("utf-8", "ascii"))
    likely = "utf-8" if len(head) - valid <= valid - plain else "gb18030"
    found = chardet.detect(head, include_encodings=_ENCODINGS, no_match_encoding=likely)["encoding"]
    # Most of Big5 is outside GB2312, so a file that is all inside it is GBK, however short.
    if found == "Big5" and head.decode("gb2312", "replace").count("\ufffd") > 1:
        return "cp950"  # Big5 as Windows writes it.
    return "gb18030" if _starts_in_gbk(head) else found


def _has_only_utf8_lines(data: bytes) -> bool:
    return not (_UTF8_LINE.sub(b"", b"\n" + data) or b"\0" in data or _starts_in_gbk(data))


def _starts_in_gbk(head: bytes) -> bool:
    """Whether the first line with Chinese is common GBK. More UTF-8 after it misleads chardet."""
    line = found[0] if (found := re.search(rb"[\x80-\xff].*", head)) else b""
    # Read as UTF-8, GBK is invalid or has stray letters of other scripts: 学习 becomes ѧϰ.
    is_odd = re.search("[\u0100-\u07ff\udc80-\udcff]", line.decode(errors="surrogateescape"))
    return bool(is_odd) and "\ufffd" not in line.decode("gb2312", "replace")


def _mark_invalid(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding.startswith("gb") and error.object[error.start] == 0x80:  # As on Windows.
        return "€", error.start + 1
    return "\udcff", error.end
