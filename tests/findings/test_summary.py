import json

import polars as pl
import pytest

import weibo_weak
from weibo_weak import InputError, summarize
from weibo_weak.findings import census, messages


def covers(shares, rows):
    return all(s.low <= (rows["label"] == name).mean() <= s.high for name, s in shares.items())


def widths(shares):
    return sum(share.high - share.low for share in shares.values())


def test_command_prints_corrected_shares_as_json(command, crawl, sheet, known, tmp_path):
    done = command(
        "summarize", "ready", crawl, "--gold", sheet, "--json", "--out", tmp_path / "a.html"
    )
    assert done.returncode == 0, done.stderr
    for name, share in json.loads(done.stdout)["shares"].items():
        assert share["low"] < (known["label"] == name).mean() < share["high"]
    assert "<svg" in (tmp_path / "a.html").read_text("utf-8")


def test_the_model_narrows_the_intervals(found):
    assert widths(found.shares) < 0.7 * widths(found.gold.labels_alone)


def test_without_gold_there_is_no_interval(crawl, tmp_path):
    found = summarize("ready", crawl, by="region")
    weibo_weak.predict("ready", crawl, tmp_path / "a.parquet")
    scored = pl.read_parquet(tmp_path / "a.parquet")
    assert found.shares["negative"].estimate == pytest.approx(scored["p_negative"].mean())
    assert found.predicted["negative"] == pytest.approx((scored["prediction"] == "negative").mean())
    largest = scored.filter(region=found.groups[0].name)
    assert found.groups[0].shares["neutral"].estimate == pytest.approx(largest["p_neutral"].mean())
    assert {s.low for each in [found, *found.groups] for s in each.shares.values()} == {None}
    assert "not corrected" in found.warnings[0]


def test_the_planted_events_and_their_hashtags_are_found(found):
    assert [(day.day, day.words[0]) for day in found.days] == [
        ("2025-03-08", "#春季发布会#"),
        ("2025-03-19", "#更新后发热#"),
        ("2025-03-20", "#更新后发热#"),
    ]
    assert found.days[1].rose == "negative"
    assert "失望" in [word.text for word in found.classes["negative"].words]
    assert found.most_repeated[0].text == "转发微博"


def test_only_groups_with_enough_labels_have_intervals(crawl, sheet):
    found = summarize("ready", crawl, gold=sheet, by="week")
    assert {(g.labels >= 30, g.basis, g.shares["neutral"].low is None) for g in found.groups} == {
        (True, "labels", False),
        (False, "overall correction", True),
    }
    assert (found.groups[0].name, sum(g.labels for g in found.groups)) == ("2025-02-24", 200)


def test_small_batches_and_a_bounded_sample_give_the_same_shares(crawl, sheet, found, monkeypatch):
    monkeypatch.setattr(messages, "_BATCH_ROWS", 300)
    monkeypatch.setattr(census, "SAMPLE_ROWS", 500)
    again = summarize("ready", crawl, gold=sheet)
    assert again.shares["negative"].low == pytest.approx(found.shares["negative"].low)
    assert (again.repeats, again.sampled <= 500) == (found.repeats, True)


def test_a_model_that_learnt_the_sheet_is_not_flattered(crawl, sheet, found, known, save, tmp_path):
    weibo_weak.finetune("ready", tmp_path / "model", gold=sheet)
    tuned = summarize(tmp_path / "model", crawl, gold=sheet)
    assert (tuned.gold.seen, tuned.gold.accuracy) == (200, None)
    assert tuned.shares == tuned.gold.labels_alone
    assert "labels alone" in tuned.warnings[0]
    drawn = weibo_weak.sample(crawl, tmp_path / "more.csv", rows=600).added["row"] - 1
    more = summarize(tmp_path / "model", crawl, gold=save(known[drawn]))
    assert 200 <= more.gold.seen < 260
    assert covers(more.shares, known)
    assert widths(more.shares) < 0.85 * widths(more.gold.labels_alone)


def test_learning_other_rows_of_the_file_does_not_bias_the_shares(
    crawl, sheet, known, save, tmp_path
):
    mostly_negative = pl.concat([known.filter(label="negative"), known.head(100)])
    weibo_weak.finetune("ready", tmp_path / "model", gold=save(mostly_negative))
    found = summarize(tmp_path / "model", crawl, gold=sheet)
    assert found.gold.seen > 50
    assert covers(found.shares, known)


def test_gold_from_elsewhere_is_refused(crawl, sample):
    with pytest.raises(InputError, match="is not from"):
        summarize("ready", crawl, gold=sample["gold"])


@pytest.mark.parametrize(
    ("choose", "trait"),
    [
        (lambda rows: rows.sort("label").head(900).sample(200, seed=0), "predicted classes"),
        (lambda rows: rows.head(200), "dates"),
        (lambda rows: rows.filter(pl.col("text").str.len_chars() > 20).sample(300, seed=0), ""),
    ],
)
def test_gold_that_is_not_random_is_refused(crawl, known, save, choose, trait):
    with pytest.raises(InputError, match=f"not a random sample.*{trait}"):
        summarize("ready", crawl, gold=save(choose(known)))


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_drawn_by_another_tool_is_accepted(crawl, known, save, seed):
    found = summarize("ready", crawl, gold=save(known.sample(100, seed=seed)))
    assert (found.gold.labels, found.warnings) == (100, [])


def test_a_file_that_is_labelled_whole_has_exact_shares(known, save):
    file = save(rows := known.head(300))
    share = summarize("ready", file, gold=file).shares["negative"]
    assert share.low == share.high == pytest.approx((rows["label"] == "negative").mean())


def test_a_sheet_that_lost_its_emoji_in_excel_still_matches(known, save, tmp_path):
    rows = known.with_columns(text="@某人 " + pl.col("text") + "😀")
    sheet = rows.sample(100, seed=0).with_columns(text="'" + pl.col("text"))
    (tmp_path / "sheet.csv").write_bytes(sheet.write_csv().encode("gbk", "replace"))
    assert summarize("ready", save(rows), gold=tmp_path / "sheet.csv").gold.labels == 100


def test_the_classes_follow_the_gold(crawl, sheet, save):
    rows, label = pl.read_csv(sheet), pl.col("label")
    two = summarize(
        "ready", crawl, gold=save(rows.with_columns(label.replace("neutral", "positive")))
    )
    assert list(two.shares) == ["negative", "positive"]
    advert = pl.when(pl.col("text").str.contains("型号")).then(pl.lit("广告")).otherwise(label)
    four = summarize("ready", crawl, gold=save(rows.with_columns(label=advert)))
    assert (four.shares["广告"].low > 0, four.gold.weights["广告"]) == (True, 0)
    assert "广告" in four.to_html()
    for each in [four, *four.groups]:
        assert sum(share.estimate for share in each.shares.values()) == pytest.approx(1)
    with pytest.raises(InputError, match="Fine-tune"):
        summarize("ready", crawl, gold=save(rows.with_columns(label="类别" + label)))


def test_without_repeats_the_shares_are_of_different_messages(known, save, tmp_path):
    distinct = known.unique(pl.col("text").str.replace_all(r"\[.*]|\W", ""), maintain_order=True)
    flood = known.filter(label="negative").head(3).sample(2000, with_replacement=True, seed=0)
    rows = pl.concat([distinct, flood]).sample(fraction=1, shuffle=True, seed=0)
    file = save(rows, "crawl.csv")
    gold = save(rows[weibo_weak.sample(file, tmp_path / "a.csv", rows=400).added["row"] - 1])
    every, once = (summarize("ready", file, gold=gold, without_repeats=x) for x in (False, True))
    assert (every.messages, every.repeats, once.messages) == (len(rows), 2000, len(distinct))
    assert covers(every.shares, rows)
    assert covers(once.shares, distinct)
    assert once.gold.labels + once.gold.dropped["repeat"] == 400


def test_undated_empty_and_damaged_rows_are_counted(write_jsonl):
    rows = [{"text": "很好", "created_at": "2025-01-31 23:59:00"}, "没有日期", " "]
    file = write_jsonl("a.jsonl", rows)
    file.write_text(file.read_text() + '{"text": "\n')
    found = summarize("ready", file, by="month")
    assert [(group.name, group.messages) for group in found.groups] == [("2025-01", 1), (None, 1)]
    assert found.dropped == {"empty": 1, "damaged JSON": 1}
    assert "1 message has no date" in found.to_html()


def test_dates_without_a_year_can_be_given_one(command, write_jsonl):
    file = write_jsonl("a.jsonl", [{"text": "很好", "created_at": "03月19日 10:00"}])
    done = command("summarize", "ready", file, "--year", 2020, "--json")
    assert [group["name"] for group in json.loads(done.stdout)["groups"]] == ["2020-03-19"]


@pytest.mark.parametrize("other", ["2019-12-31", ""])
def test_dates_that_cannot_be_read_are_named(write_jsonl, other):
    rows = [{"text": "很好", "created_at": date} for date in (other, "03月19日", "刚刚")]
    found = summarize("ready", write_jsonl("a.jsonl", rows), language="zh")
    assert "2 dates cannot be read, such as '03月19日'" in found.notes[-1]
    assert "有 2 个日期无法识别" in found.to_html()


def test_groups_that_cannot_be_made_are_explained(crawl, sample, write_jsonl, monkeypatch):
    with pytest.raises(InputError, match="no column `city` among created_at, region, text"):
        summarize("ready", crawl, by="city")
    with pytest.raises(InputError, match="no date that can be read"):
        summarize("ready", sample["gold"], by="day")
    with pytest.raises(InputError, match="no row with a text"):
        summarize("ready", write_jsonl("a.jsonl", ["", " "]))
    monkeypatch.setattr(census, "MOST_GROUPS", 1000)
    with pytest.raises(InputError, match="more than 1,000 different values"):
        summarize("ready", crawl, by="text")


@pytest.mark.parametrize("column", ["帖子", "3"])
def test_the_crawls_text_column_is_not_asked_of_its_sheet(crawl, sheet, found, tmp_path, column):
    renamed, lines = tmp_path / "a.csv", tmp_path / "sheet.jsonl"
    pl.read_csv(crawl).rename({"text": "帖子"}).write_csv(renamed, include_header=column != "3")
    pl.read_csv(sheet).write_ndjson(lines)
    recipe = {"ingest": {"text_column": column}}
    for gold in (sheet, lines):
        share = summarize("ready", renamed, gold=gold, recipe=recipe).shares["negative"]
        assert share.low == pytest.approx(found.shares["negative"].low)


def test_classes_may_be_named_in_chinese(crawl):
    assert list(summarize("ready", crawl, classes=["正面", "负面"]).shares) == [
        "negative",
        "positive",
    ]


def test_only_a_sheet_with_skipped_rows_is_warned_of(crawl, sheet, save):
    def warnings(is_filled):
        rows = pl.read_csv(sheet).with_columns(label=pl.when(is_filled).then("label"))
        return summarize("ready", crawl, gold=save(rows.sort("text"))).warnings

    assert warnings(pl.int_range(200) < 100) == []
    assert "20 rows of the gold have no label" in warnings(pl.int_range(200) % 10 != 3)[0]


def test_shares_agree_with_the_textbook_formula(crawl, sheet, found, tmp_path):
    weibo_weak.predict("ready", crawl, tmp_path / "a.parquet")
    scored, gold = pl.read_parquet(tmp_path / "a.parquet"), pl.read_csv(sheet)
    for name, share in found.shares.items():
        everywhere, truth = scored[f"p_{name}"], (gold["label"] == name).cast(float)
        guesses = everywhere[gold["row"] - 1]
        weight = pl.cov(truth, guesses, eager=True).item() / guesses.var()
        middle = truth.mean() + weight * (everywhere.mean() - guesses.mean())
        variance = (truth - weight * guesses).var() * (1 / gold.height - 1 / scored.height)
        expected = [middle + z * variance**0.5 for z in (-1.96, 0, 1.96)]
        assert [share.low, share.estimate, share.high] == pytest.approx(expected, abs=0.005)


def test_mistyped_column_is_refused_before_any_scoring(crawl, monkeypatch):
    monkeypatch.delattr("weibo_weak.models.model.Model.score_segmented")
    with pytest.raises(InputError, match="no column `regoin`"):
        summarize("ready", crawl, by="regoin")


def test_column_that_only_a_later_file_has_makes_groups(tmp_path):
    (tmp_path / "a.csv").write_text("text\n很好\n不错\n", encoding="utf-8")
    (tmp_path / "b.jsonl").write_text('{"text": "太差了", "city": "北京"}\n', encoding="utf-8")
    groups = summarize("ready", tmp_path, by="city").groups
    assert {group.name: group.messages for group in groups} == {None: 2, "北京": 1}
