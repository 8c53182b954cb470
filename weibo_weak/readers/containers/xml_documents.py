"""XML, streamed. A message is an element with a text field, or with sentences, which are joined."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from weibo_weak.errors import InputError
from weibo_weak.readers import limits
from weibo_weak.readers.batches import TextReader
from weibo_weak.readers.containers.records import Item, Record, RecordReader
from weibo_weak.readers.content import sample_of_rows
from weibo_weak.readers.decoding import BOM, TextFile
from weibo_weak.readers.fields import NOT_MESSAGE_KEYS, choose_fields
from weibo_weak.recipe import IngestSettings

_INLINE = {"a", "b", "br", "em", "i", "img", "span", "strong"}
# Many corpora were written without an XML library. These find what a parser would refuse.
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)")
_NUMBERED = re.compile(r"&#(?:[0-9]{1,7}|x[0-9a-fA-F]{1,6});")
_CDATA = "<![CDATA["
_BARE_BRACKET = re.compile(r"<(?![A-Za-z_/!?]|[^\W\d][^<>]{0,200}>)")
_ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|[\ud800-\udfff]+")
# In COAE, a sentence's id is the name of its element.
_NAMED_BY_ID = re.compile(r"(?i)doc\d[\d_-]*")
_FIELD = re.compile(r'<([\w-]++)(?=[^<>]*+>(?:<!\[CDATA\[)?([^<]*[^<\s]))|\s([\w-]++)="([^"]*+)"')
_REMOVED = "removed a character that XML forbids from {}"


class XmlDocuments(TextReader, RecordReader):
    """Entities that a DTD declares are refused, never expanded."""

    format = "XML"
    unit = "record"

    def __init__(self, file: TextFile, settings: IngestSettings) -> None:
        super().__init__(file, settings)
        pairs = _FIELD.findall(file.head[:50_000])
        fields = ({tag or key: text or value} for tag, text, key, value in pairs)
        if not any(_NAMED_BY_ID.fullmatch(tag) for tag, *_ in pairs):
            self.settings = self.choose(sample_of_rows(fields))

    def records(self) -> Iterator[Item]:
        target = _MessageCollector(self)
        parser = DefusedXMLParser(target=target)
        in_cdata = False
        try:
            for number, block in enumerate(self.file.blocks(end=b">")):
                text = block.decode(errors="surrogateescape")
                text, removed = _ILLEGAL.subn("", text if number else text.lstrip(BOM + " \r\n\t"))
                if removed > max(10, len(text) // 100):
                    raise InputError(
                        f"{self.source.name} is mostly unreadable. Give its --encoding."
                    )
                yield from [_REMOVED] * removed
                text, in_cdata = _escaped(text, in_cdata)
                parser.feed(text)
                yield from target.take()
            parser.close()
        except DefusedXmlException:
            raise InputError(
                f"{self.source.name} declares XML entities, which are never expanded. Remove its "
                "DOCTYPE."
            ) from None
        except ParseError as error:
            raise InputError(f"{self.source.name}: damaged XML, {error}. Mend it there.") from None
        yield from target.take()
        if not target.count:
            yield Record(1, {tag: [] for tag in target.tags})


def _escaped(text: str, in_cdata: bool) -> tuple[str, bool]:
    """Escape what is bare outside CDATA, and say whether `text` ends inside such a section.

    The cleaner decodes HTML's entities, such as `&nbsp;`, later.
    """
    pieces = re.split(r"(?s)(<!\[CDATA\[.*?(?:\]\]>|\Z))", _CDATA * in_cdata + text)
    for at in range(0, len(pieces), 2):
        piece = _NUMBERED.sub(lambda found: html.escape(html.unescape(found[0])), pieces[at])
        piece = _BARE_AMPERSAND.sub("&amp;", piece.replace("&#x27;", "&apos;"))
        pieces[at] = _BARE_BRACKET.sub("&lt;", piece)
    is_open = len(pieces) > 1 and not pieces[-2].endswith("]]>")
    return "".join(pieces)[len(_CDATA) * in_cdata :], is_open


@dataclass
class _Element:
    values: dict[str, str]
    is_other: bool
    text: list[str] = field(default_factory=list)
    labels: set[str] = field(default_factory=set)
    is_leaf: bool = True


class _MessageCollector:
    """The parser's callbacks. Only the open elements are held."""

    def __init__(self, reader: XmlDocuments) -> None:
        self.reader = reader
        self.open: list[_Element] = []
        self.ready: list[Item] = []
        self.tags: dict[str, None] = {}
        self.message_tags: set[str] = set()
        self.count = self.depth = 0

    def take(self) -> list[Item]:
        ready, self.ready = self.ready, []
        return ready

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        self.depth += 1
        if self.depth > limits.NESTING:
            raise InputError(
                f"{self.reader.source.name}: XML nested more than {limits.NESTING} deep, which is "
                "the limit. Save the messages as a flat list."
            )
        if self.open and tag in _INLINE:
            self.data("\n" if tag == "br" else attributes.get("alt", ""))
            return
        if len(self.tags) < 20:
            self.tags[tag] = None
        if self.open:
            self.open[-1].is_leaf = False
        is_other = tag in NOT_MESSAGE_KEYS and len(self.open) > 1
        self.open.append(_Element(attributes, is_other or any(e.is_other for e in self.open[-1:])))

    def data(self, text: str) -> None:
        if self.open[-1].is_leaf:
            self.open[-1].text.append(text)

    def end(self, tag: str) -> None:
        tag = tag.rpartition("}")[2]
        self.depth -= 1
        if self.depth and tag in _INLINE:
            return
        if (element := self.open.pop()).is_other:
            return
        text = "".join(element.text)
        if not element.is_leaf or (not text.strip() and self._names_text(*element.values)):
            if self._names_text(*element.values):
                self.message_tags.add(tag)
                self._emit(element.values | self._shared_label(element))
            elif tag in self.message_tags and self.open:  # It is counted among the rejected.
                self._emit(element.values)
        elif _NAMED_BY_ID.fullmatch(tag):
            self._emit({"id": tag, **element.values, "text": text})
        elif self._names_text(tag) and self._is_message(tag, element):
            self._emit({**element.values, tag: text})
        elif self.open:
            siblings = self.open[-1].values
            if tag.lower() == "sentence":
                text = siblings.get(tag, "") + text
                self.open[-1].labels.update(map(element.values.__getitem__, self._labels(element)))
            elif tag in siblings and self._names_text(tag):
                self._emit({tag: siblings[tag]})
            if len(siblings) < 1000 or tag in siblings:
                siblings[tag] = text[: limits.MESSAGE_BYTES + 1]

    def _is_message(self, tag: str, element: _Element) -> bool:
        """Whether a leaf with a text is a message by itself, and not a field of its parent."""
        if len(self.open) < 2:
            return True
        used = choose_fields(tuple(element.values), self.reader.settings).used
        return bool(used) and tag.lower() != "sentence"

    def _labels(self, element: _Element) -> tuple[str, ...]:
        return choose_fields(tuple(element.values), self.reader.settings).roles["label"]

    def _shared_label(self, post: _Element) -> dict[str, str]:
        """A post without a label takes that of its labelled sentences, if they agree."""
        if self._labels(post) or not post.labels:
            return {}
        name = self.reader.settings.label_column or "label"
        return {name: min(post.labels) if len(post.labels) == 1 else ""}

    def _names_text(self, *names: str) -> bool:
        return choose_fields(names, self.reader.settings).text is not None

    def _emit(self, values: dict[str, str]) -> None:
        self.count += 1
        self.ready.append(Record(self.count, values))
