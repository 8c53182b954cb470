import gzip
import io

import pytest

from weibo_weak.errors import InputError
from weibo_weak.readers import input_files
from weibo_weak.readers.decoding import stream_lines

OLD = ["客服态度差[怒]", "学习", "电池发热[泪]"]
NEW = ["今天天气真好[哈哈]", "好", "café 不错😂"]


class Pipe(io.BytesIO):
    def __init__(self, *chunks):
        self.chunks = list(chunks)

    def read1(self, size):
        return self.chunks.pop(0) if self.chunks else b""


def lines(texts, encoding):
    return "".join(f"{text}\r\n" for text in texts).encode(encoding)


def piped(*chunks, encoding=None):
    return [line.decode() for batch in stream_lines(Pipe(*chunks), encoding) for line in batch]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("copies", [1, 8000])
def test_utf8_appended_to_gbk_is_read_right(copies, pack, save, read, monkeypatch):
    monkeypatch.setattr(input_files, "BLOCK", 50_001)
    content = lines(["正文", *OLD * copies], "gbk") + lines(NEW * copies, "utf-8")
    found = read(save("posts.csv", pack(content)))
    assert (found.texts, found.rejected) == (OLD * copies + NEW * copies, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("texts", [OLD, ["好"], ["学习"], ["ok", "", "太差了???"]])
def test_standard_input_is_decoded_as_files_are(texts, encoding):
    assert piped(lines(texts, encoding)) == texts


def test_encoding_of_a_stream_is_told_from_its_first_chinese():
    content = lines(OLD, "gbk")
    assert piped(b"ok\n", content[:9], content[9:], b"???") == ["ok", *OLD, "???"]
    assert piped(lines(["臺灣"], "big5"), encoding="big5") == ["臺灣"]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_each_line_of_a_stream_is_given_before_the_next_is_read(encoding):
    pipe = Pipe(lines(OLD[:1], encoding), lines(OLD[1:], encoding))
    assert next(stream_lines(pipe, None)) == [OLD[0].encode()]
    assert len(pipe.chunks) == 1


@pytest.mark.parametrize("text", ["好", "客服态度差，再也不买了", "iPhone 15 Pro 太贵了"])
def test_chinese_that_a_shell_turned_into_question_marks_is_refused(text):
    with pytest.raises(InputError, match=r"PowerShell 5.1 .* --text"):
        piped(f"{text}\r\n".encode("ascii", "replace"))
