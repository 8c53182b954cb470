import json
import shutil

import openpyxl
import polars as pl
import pytest
from scipy import stats

import weibo_weak
from weibo_weak import InputError, StoreError
from weibo_weak.findings import messages
from weibo_weak.findings.sheets import Sheet

AWKWARD = ["=1+1", "@小明 你好", "007", "两行\r\n字", "铃\x07声", "<b>好😀</b>", "#N/A"]


def test_a_sample_is_the_same_in_every_release(crawl, sheet, tmp_path):
    drawn = weibo_weak.sample(crawl, tmp_path / "a.csv").added
    assert drawn.rows() == pl.read_csv(sheet).drop("label").rows()


def test_every_part_of_the_file_is_as_likely_whatever_the_batches(crawl, tmp_path, monkeypatch):
    def draw(seed, name="a"):
        return weibo_weak.sample(crawl, tmp_path / f"{name}{seed}.jsonl", seed=seed).added["row"]

    samples = [draw(seed) for seed in range(10)]
    assert stats.kstest(pl.concat(samples) / pl.read_csv(crawl).height, "uniform").pvalue > 0.01
    assert len(set(samples[0]) & set(samples[1])) < 40
    monkeypatch.setattr(messages, "_BATCH_ROWS", 97)
    assert draw(0, "b").equals(samples[0])


def test_a_workbook_keeps_labels_notes_and_tabs_when_it_grows(crawl, sheet, tmp_path):
    path = tmp_path / "sheet.xlsx"
    weibo_weak.sample(crawl, path, rows=50, classes=["正面", "中性", "负面"])
    book, names = openpyxl.load_workbook(path), {"pos": "正面", "neu": "中性", "neg": "负面"}
    for at, label in enumerate(pl.read_csv(sheet)["label"][:50], 2):
        book.active.cell(at, 3, names[label[:3]])
    book.active["D1"], book.active["D7"] = "备注", "拿不准"
    book.create_sheet("规则").append(["反讽算负面"])
    book.save(path)
    before = list(book.active.values)
    assert weibo_weak.sample(crawl, path, rows=80).added.height == 30
    book = openpyxl.load_workbook(path)
    after, (menu,) = list(book.active.values), book.active.data_validations.dataValidation
    assert after[:51] == before
    assert [row[0] for row in after[1:]] == pl.read_csv(sheet)["row"][:80].to_list()
    assert (menu.formula1, "C81" in menu.sqref) == ('"正面,中性,负面"', True)
    assert book["规则"]["A1"].value == "反讽算负面"
    assert weibo_weak.evaluate("ready", path).rows == 50
    found = weibo_weak.summarize("ready", crawl, gold=path, language="zh")
    assert found.gold.dropped == {"no label": 30}
    assert "工作表“规则”没有正文列" in found.to_html()


def test_a_csv_that_excel_saved_keeps_its_cells_when_it_grows(crawl, sheet, tmp_path):
    path = tmp_path / "sheet.csv"
    saved = pl.read_csv(sheet).head(20).sort("row").select(pl.lit("-").alias("备注"), pl.all())
    path.write_bytes(saved.write_csv().encode("gbk"))
    weibo_weak.sample(crawl, path, rows=30)
    assert pl.read_csv(path).head(20).equals(saved)
    assert pl.read_csv(path)["text"][20:].equals(pl.read_csv(sheet)["text"][20:30])
    written = path.read_bytes()
    assert weibo_weak.sample(crawl, path, rows=10).rows == 30
    assert path.read_bytes() == written


@pytest.mark.parametrize("suffix", ["xlsx", "csv", "jsonl"])
def test_awkward_texts_stay_text_and_a_sheet_of_them_can_grow(write_jsonl, tmp_path, suffix):
    source = write_jsonl("crawl.jsonl", [*AWKWARD, " ", "抱歉，此微博已被作者删除。"])
    path = tmp_path / f"sheet.{suffix}"
    assert "<b>" not in weibo_weak.sample(source, path, rows=6)._repr_html_()
    done = weibo_weak.sample(source, path)
    assert (done.rows, done.dropped) == (len(AWKWARD), {"empty": 1, "deleted post": 1})
    if suffix == "xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(path).active["B"]} == {"s"}
    elif suffix == "csv":
        assert "'=1+1" in pl.read_csv(path)["text"]
    else:
        assert {json.loads(line)["text"] for line in path.read_bytes().splitlines()} == {*AWKWARD}


def test_a_workbook_keeps_text_that_looks_like_its_escapes(write_jsonl, tmp_path):
    texts, path = ["很好_x000D_真的"], tmp_path / "sheet.xlsx"
    weibo_weak.sample(write_jsonl("a.jsonl", texts), path)
    assert Sheet.open(path, ["a", "b"]).rows["text"].to_list() == texts


def test_a_workbook_with_a_title_can_grow(crawl, sheet, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "sheet.xlsx"
    rows = pl.read_csv(sheet).rows()
    for row in [["三月的标注"], [], ["row", "text ", "label"], *rows[:20]]:
        book.active.append(row)
    book.save(path)
    weibo_weak.sample(crawl, path, rows=21)
    assert list(openpyxl.load_workbook(path).active.values)[-2:] == [
        rows[19],
        (*rows[20][:2], None),
    ]


@pytest.mark.parametrize("spelling", ["{}.0", "{:,}"])
def test_a_sheet_can_grow_however_its_numbers_were_saved(crawl, sheet, save, spelling):
    rows = pl.read_csv(sheet)
    path = save(rows.with_columns(row=pl.Series(list(map(spelling.format, rows["row"])))))
    assert weibo_weak.sample(crawl, path, rows=210).added.height == 10


def test_a_row_that_lost_its_number_is_named(crawl, save):
    with pytest.raises(InputError, match="beside '很好', the column `row` has '合计'"):
        weibo_weak.sample(crawl, save({"row": ["合计"], "text": ["很好"], "label": [""]}))


def test_row_numbers_count_damaged_rows(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "一"}\n{"text": "坏\n{"text": "三"}\n', "utf-8")
    done = weibo_weak.sample(tmp_path / "a.jsonl", tmp_path / "sheet.csv")
    assert (sorted(done.added.rows()), done.dropped) == (
        [(1, "一"), (3, "三")],
        {"damaged JSON": 1},
    )


def test_a_sheet_in_the_crawls_folder_is_not_part_of_the_crawl(crawl, sheet, found, tmp_path):
    shutil.copy(crawl, tmp_path)
    inside = shutil.copy(sheet, tmp_path / "a.csv")
    assert weibo_weak.sample(tmp_path, inside, rows=210).messages == found.messages
    assert weibo_weak.summarize("ready", tmp_path, gold=inside).shares == found.shares


def test_no_sheet_or_table_in_the_crawls_folder_counts_as_messages(crawl, found, tmp_path):
    shutil.copy(crawl, tmp_path)
    found.save_tables(tmp_path)
    for name in ["a.csv", "a.jsonl", "a.xlsx"]:
        assert weibo_weak.sample(tmp_path, tmp_path / name).messages == found.messages
    again = weibo_weak.summarize("ready", tmp_path)
    assert again.messages == found.messages
    assert "a.csv, a.jsonl, a.xlsx, days.csv" in again.notes[0]


def test_other_files_are_never_overwritten(crawl, sheet, known, save, tmp_path):
    mine, earlier = save(known), shutil.copy(sheet, tmp_path)
    with pytest.raises(StoreError, match="not a sheet"):
        weibo_weak.sample(crawl, mine)
    with pytest.raises(StoreError, match="is the input"):
        weibo_weak.sample(earlier, earlier)
    for source, seed in [(crawl, 1), (save(known.reverse(), "other.csv"), 0)]:
        with pytest.raises(InputError, match="drawn from other rows"):
            weibo_weak.sample(source, earlier, rows=300, seed=seed)
    assert pl.read_csv(earlier).equals(pl.read_csv(sheet))
