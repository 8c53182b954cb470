import pytest

from weibo_weak.errors import InputError
from weibo_weak.readers import find_files
from weibo_weak.readers.discovery import discover


@pytest.fixture
def dump(tmp_path, save):
    data = ["b.csv", "a/1.json", "predictions.txt"]
    others = [".git/HEAD", "~$b.xlsx", "out/.weibo-weak", "out/part-000000.parquet"]
    for name in [*data, *others, "README.md", "train.py", "stopwords.txt"]:
        save(f"dump/{name}", "")
    return tmp_path / "dump"


def test_folder_gives_its_data_files_sorted(dump):
    found = discover(dump)
    assert [file.name for file in found.files] == [
        "dump/a/1.json",
        "dump/b.csv",
        "dump/predictions.txt",
    ]
    assert found.skipped == ["dump/README.md", "dump/stopwords.txt", "dump/train.py"]


def test_glob_passes_over_the_same_files_and_gives_each_once(dump):
    assert sorted(find_files([dump / "**" / "*", dump / "b.csv"])) == find_files(dump)


def test_files_of_one_name_are_told_apart(save):
    files = discover([save("a/posts.csv", ""), save("b/posts.csv", "")]).files
    assert files[0].name != files[1].name


def test_missing_path_is_an_error(dump):
    with pytest.raises(InputError, match=r"\*.jsonl: no such file"):
        find_files([dump, dump / "*.jsonl"])
