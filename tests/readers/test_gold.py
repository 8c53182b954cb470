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
    train = save("train.csv", "text,label\n甲,1\n乙,-1\n戊,0\n")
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
    path = save("gold.csv", "text,看法\n甲,1\n")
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


def table(*counts):
    rows = [label for label, count in counts for _ in range(count)]
    return "text,label\n" + "".join(f"第{n}条,{label}\n" for n, label in enumerate(rows, 1))


def test_file_of_one_label_among_gold_files_is_refused(save):
    save("corpus/topics/a.csv", table((1, 30)))
    folder = save("corpus/train.csv", table((1, 20), (0, 20))).parent
    with pytest.raises(InputError, match=r"all 30 rows of corpus/topics/a.csv have the label 1"):
        read_gold(folder, DEFAULTS)


def test_one_file_for_each_class_is_gold(save):
    paths = [save(f"gold/{label}.csv", table((label, 30))) for label in (-1, 0, 1)]
    assert read_gold(paths[0].parent, DEFAULTS).labels[::30] == ["negative", "neutral", "positive"]


@pytest.mark.parametrize("rows", [20, 5000])
def test_stray_minus_one_never_turns_negatives_into_neutral(rows, save):
    path = save("gold.csv", table((1, rows), (-1, 1), (0, rows)))
    with pytest.raises(InputError, match=rf"gold.csv: row {rows + 1}, .* has the label -1"):
        read_gold(path, DEFAULTS)
    assert read_gold(path, DEFAULTS, THREE).labels[-1] == "neutral"


@pytest.mark.parametrize("other", [[(1, 1), (-1, 1)], [(1, 30), (0, 30), (-1, 30)]])
def test_files_in_which_zero_may_mean_two_things_are_refused(other, save):
    paths = [save("gold.csv", table((1, 20), (0, 20))), save("test.csv", table(*other))]
    with pytest.raises(InputError, match=r"gold.csv has the labels 1 and 0, but .*test.csv has -1"):
        read_gold_files(paths, DEFAULTS)


@pytest.mark.parametrize(
    ("labels", "typo"),
    [
        ("正面 负面 中性", "中兴"),
        ("positive neutral negative", "negtaive"),
        ("物流 价格 售后服务", "售后服物"),
    ],
)
def test_mistyped_label_is_refused_with_its_row_and_the_nearest_class(labels, typo, save):
    path = save("gold.csv", table(*((label, 86) for label in labels.split()), (typo, 1)))
    message = f"row 259, '第259条', has the label `{typo}`, which looks like `{labels.split()[-1]}`"
    with pytest.raises(InputError, match=message):
        read_gold(path, DEFAULTS)


@pytest.mark.parametrize(
    ("labels", "rare", "rows"),
    [
        ("正面 负面 中性", "反讽", 1),
        ("开心 愤怒", "伤心", 1),
        ("happy sad", "unhappy", 1),
        ("教育 财经", "体育", 3),
        ("非常满意 一般", "非常生气", 1),
        ("topic1 topic2", "topic3", 1),
    ],
)
def test_rare_class_is_kept(labels, rare, rows, save):
    path = save("gold.csv", table(*((label, 300) for label in labels.split()), (rare, rows)))
    assert read_gold(path, DEFAULTS).labels[-1] == rare


@pytest.mark.parametrize(
    ("name", "content"),
    [("b.csv", "句子\n客服态度太差\n"), ("b.log", "客服态度太差\n"), ("b.txt", "太差\n")],
)
def test_file_to_exclude_that_would_be_skipped_is_refused(name, content, save):
    for other in ("README.md", "empty.csv"):
        save(f"exclude/{other}", "")
    folder = save("exclude/a.csv", "text\n今天天气真好\n").parent
    assert read_texts(folder, DEFAULTS).to_pylist() == ["今天天气真好"]
    save(f"exclude/{name}", content)
    with pytest.raises(InputError, match=f"exclude/{name}: .* cannot be excluded"):
        read_texts(folder, DEFAULTS)
    assert read_texts(folder, DEFAULTS, is_gold=True).to_pylist() == ["今天天气真好"]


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


def test_gold_has_the_dates_stars_and_scores_of_its_labelled_rows(save):
    path = save("a.csv", "text,label,date,stars,pred\n甲,,,1,a\n乙,1,2020-01-02,4星,B\n丙,0,,,\n")
    signals = read_gold(path, DEFAULTS).signals.to_pydict()
    assert [str(date) for date in signals["created_at"]] == ["2020-01-02 00:00:00+08:00", "None"]
    assert signals["stars"] == [4, None]
    assert signals["scores"] == [[{"label": "b", "probability": 1}], None]
    assert read_gold(path, IngestSettings(label_column="pred")).signals["scores"].null_count == 2
