import pytest

from weibo_weak.errors import InputError
from weibo_weak.readers.gold import read_gold, read_gold_files, read_texts
from weibo_weak.readers.labels import class_names
from weibo_weak.recipe import IngestSettings

DEFAULTS = IngestSettings()
THREE = ["positive", "negative", "neutral"]


@pytest.mark.parametrize(
    "values",
    [
        *([1, 0], [1.0, -1.0], ["+1", "－1", "0"], [True, False], ["POS", " Neg ", "neu"]),
        *(["正面", "负面", "中性"], ["积极", "消极"], ["1e+00", "0,0"]),
    ],
)
def test_polarity_coding(values):
    assert class_names(values) == THREE[: len(values)]


def test_other_classes_keep_their_names():
    assert class_names(["Happy", "sad", "neutral"]) == ["happy", "sad", "neutral"]
    assert class_names([0, 1, 2, 3]) == ["0", "1", "2", "3"]


def test_ambiguous_coding_asks_which_is_positive():
    for values in ([1, 2], [0, 1, 2]):
        with pytest.raises(InputError, match=r"gold.csv: the labels are .*--positive VALUE"):
            class_names(values, source="gold.csv")
    assert class_names([2, 1], positive="2") == THREE[:2]
    assert class_names([0, 1], positive=0) == THREE[:2]
    assert class_names([2, 0, 1], positive="2") == THREE


@pytest.mark.parametrize(
    ("values", "positive", "message"),
    [
        ([1, 2], 3, "there is no `3`"),
        ([0, 1, 2], 1, "does not say which is negative"),
        ([1, 0, "大概1"], None, "`大概1` stands among"),
        ([1, None], None, "row 2 has no label"),
    ],
)
def test_labels_that_are_refused(values, positive, message):
    with pytest.raises(InputError, match=message):
        class_names(values, positive)


def test_zero_is_decided_over_all_files_and_never_guessed(save):
    train = save("train.csv", "text,label\n甲,1\n乙,-1\n")
    dev = save("dev.csv", "text,label\n丙,1\n丁,0\n")
    assert read_gold(dev, DEFAULTS).labels[1] == "negative"
    with pytest.raises(InputError, match="neutral or negative"):
        read_gold(dev, DEFAULTS, THREE)
    assert read_gold_files([train, dev], DEFAULTS)[1].labels[1] == "neutral"


def test_rows_left_out_are_counted(save):
    rows = ["<b>甲</b>,1", "乙,0"] * 600 + ["丙,", "丁,#N/A", "戊,9", "己,多,1"]
    gold = read_gold(save("gold.csv", "\n".join(["text,label", *rows])), DEFAULTS)
    assert (gold.texts[0].as_py(), gold.labels) == ("<b>甲</b>", THREE[:2] * 600)
    assert gold.dropped == {"no label": 2, "stray label": 1, "ragged row": 1}
    assert "line 1205" in gold.notes[0]


def test_label_column_can_be_named(save):
    path = save("gold.csv", "text,看法\n甲,正面\n")
    with pytest.raises(InputError, match=r"no label column among text, 看法.*--label-column"):
        read_gold(path, DEFAULTS)
    assert read_gold(path, IngestSettings(label_column="看法")).labels == ["positive"]


def test_texts_to_exclude_are_all_read_or_refused(save):
    assert read_texts(save("a.csv", "text,label\n甲,\n乙,1\n"), DEFAULTS).to_pylist() == [
        "甲",
        "乙",
    ]
    with pytest.raises(InputError, match="line 3: unclosed quote"):
        read_texts(save("b.csv", 'text,label\n甲,1\n"乙,1\n丙,0\n'), DEFAULTS)


def test_empty_texts_are_reported_and_a_column_of_them_is_refused(save):
    gold = read_gold(save("some.csv", "text,label\n甲,1\n,0\n"), DEFAULTS)
    assert "the text is empty in 1 row" in gold.notes[0]
    with pytest.raises(InputError, match="every labelled text is empty"):
        read_gold(save("all.csv", "text,label\n,1\n ,0\n"), DEFAULTS)


def test_file_of_one_label_among_gold_files_is_pointed_out(save):
    save("corpus/topics/a.txt", "4200001,1,甲\n4200002,1,乙\n")
    folder = save("corpus/train.txt", "4200003,1,丙\n4200004,0,丁\n").parent
    assert "such as corpus/topics/a.txt" in read_gold(folder, DEFAULTS).notes[0]


def test_labelled_lines_are_recognised_even_if_many_have_no_text(tmp_path):
    (tmp_path / "gold.txt").write_text("1\t好的\n0\t\n0\t不好\n1\t\n" * 5, encoding="utf-8")
    gold = read_gold(tmp_path / "gold.txt", DEFAULTS)
    assert gold.texts.to_pylist()[:4] == ["好的", "", "不好", ""]
    assert gold.labels[:2] == ["positive", "negative"]


def test_full_text_of_a_long_post_is_found_far_down_a_file(write_jsonl):
    rows = [{"text": "短的微博" * 9, "label": 0}] * 900
    rows.append({"text": "长…", "longTextContent": "长文", "label": 1})
    path = write_jsonl("gold.jsonl", rows)
    assert read_gold(path, DEFAULTS).texts.to_pylist()[-2:] == ["短的微博" * 9, "长文"]
