"""A large compressed file or zip, read by several tasks and unpacked only once.

Spans count unpacked bytes, so they mean the same under every version of the libraries, and a
reader finds the rows of a span just as it does in a plain file.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import takewhile
from threading import Condition, Lock
from typing import Any, NamedTuple

from weibo_weak.errors import InputError
from weibo_weak.readers import input_files, limits
from weibo_weak.readers.discovery import File
from weibo_weak.readers.input_files import END, InputFile, Span, open_inputs


class Cut(NamedTuple):
    """The members `first:stop` of a zip, or a `span` of one. A compressed file is one member."""

    first: int
    stop: int
    span: Span | None = None


class PackedFile:
    """What the tasks of one file share. It is open from the first read to the last release."""

    def __init__(self, file: File, cuts: Sequence[Cut]) -> None:
        self.file, self.cuts = file, cuts
        self._left, self._lock, self._open = set(cuts), Lock(), ExitStack()
        self._members: list[InputFile] = []
        self._streams: dict[int, Stream] = {}
        for cut in cuts:
            if cut.span:
                self._streams.setdefault(cut.first, Stream()).unread[cut.span] = cut.span[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedFile, (self.file, self.cuts)

    def inputs(self, cut: Cut) -> list[InputFile]:
        """The members of `cut`."""
        with self._lock:
            self._members = self._members or [*self._open.enter_context(open_inputs(self.file))]
        if cut.span:
            return [Unpacked(self._members[cut.first], self._streams[cut.first], cut.span)]
        # Copies, since each keeps its first bytes once they are read.
        return [replace(member) for member in self._members[cut.first : cut.stop]]

    def release(self, cut: Cut) -> None:
        """Keep nothing more for `cut`."""
        if cut.span:
            self._streams[cut.first].release(cut.span)
        with self._lock:
            self._left.discard(cut)
            if not self._left:
                self._members = []
                self._open.close()


class Stretch(NamedTuple):
    """One task's share of a packed file."""

    series: PackedFile
    cut: Cut

    def inputs(self) -> list[InputFile]:
        """The file, or the members that this task reads."""
        return self.series.inputs(self.cut)

    def release(self) -> None:
        """Keep nothing more for this task."""
        self.series.release(self.cut)


class Stream:
    """Unpacks blocks in order, and keeps each for as long as some span may ask for it.

    Whichever task needs a block first unpacks it, so none waits for another to start or succeed.

    Attributes:
        unread: For each span that is not released, in order, the offset that it has come to.
        damage: The error at which the bytes ended, if they did.
    """

    def __init__(self) -> None:
        self.unread: dict[Span, int] = {}
        self.damage = ""
        self._blocks: dict[int, bytes] = {}
        self._chunks: Iterator[bytes] | None = None
        self._next, self._end = 0, END
        self._is_unpacking, self._change = False, Condition()

    def block(self, source: InputFile, number: int) -> bytes:
        """A block of `source` by its number, or nothing if that is past the end or the damage."""
        while True:
            with self._change:
                if number in self._blocks or number >= self._end:
                    return self._blocks.get(number, b"")
                if self._is_unpacking:
                    self._change.wait()
                    continue
                self._is_unpacking = True
            try:
                made, block = self._unpack_towards(source, number)
            finally:
                with self._change:
                    self._is_unpacking = False
                    self._change.notify_all()
            if made == number:
                return block

    def _unpack_towards(self, source: InputFile, number: int) -> tuple[int, bytes]:
        """One more block on the way to `number`, with its own number."""
        # It is put back only after a good read: a lost connection must not look like the end.
        chunks, self._chunks = self._chunks, None
        if chunks is None or number < self._next:
            chunks, self._next = source.chunks(), 0
        try:
            block = next(chunks, b"")
        except InputError as error:
            block, self.damage = b"", str(error)
        with self._change:
            made, self._next, self._chunks = self._next, self._next + 1, chunks
            if not block:
                self._end = made
            elif self._is_wanted(made):
                self._blocks[made] = block
        return made, block

    def advance(self, span: Span, offset: int) -> None:
        """Note that `span` needs nothing before `offset` any more."""
        with self._change:
            self.unread[span] = offset
            self._drop_unwanted()

    def release(self, span: Span) -> None:
        """Note that `span` needs nothing any more."""
        with self._change:
            del self.unread[span]
            self._drop_unwanted()
            if not self.unread:
                self._chunks = None

    def _drop_unwanted(self) -> None:
        self._blocks = {n: block for n, block in self._blocks.items() if self._is_wanted(n)}

    def _is_wanted(self, number: int) -> bool:
        start, stop = number * input_files.BLOCK, (number + 1) * input_files.BLOCK
        begun = takewhile(lambda span: span[0] < stop, self.unread)
        # The last row of a span goes on past its end.
        return any(self.unread[s] < stop and start < s[1] + limits.LINE_BYTES for s in begun)


class Unpacked(InputFile):
    """`source` as the task of one span sees it: a plain file whose size is not known."""

    def __init__(self, source: InputFile, stream: Stream, span: Span) -> None:
        super().__init__(source.name, END, source.opener, source.parts, source.has_siblings)
        self._source, self._stream, self._span = source, stream, span

    @property
    def head(self) -> bytes:
        return self._source.head

    @property
    def takes_spans(self) -> bool:
        return True

    def peek(self, span: Span) -> Iterator[bytes]:
        """Damage looks like the end here, so that the rows before it are still read."""
        position, stop = span[0], min(span[1], END)
        while position < stop:
            number, at = divmod(position, input_files.BLOCK)
            if not (chunk := self._stream.block(self._source, number)[at : at + stop - position]):
                return
            position += len(chunk)
            yield chunk

    def chunks(self, span: Span | None = None, size: int | None = None) -> Iterator[bytes]:
        position, stop = span or (0, END)
        for chunk in self.peek((position, stop)):
            position += len(chunk)
            self._stream.advance(self._span, position)
            yield chunk
        if stop == END and self._stream.damage:
            raise InputError(self._stream.damage)
