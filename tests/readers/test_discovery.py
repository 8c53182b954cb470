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
    names = ["a/posts.csv", "x/b/posts.csv", "y/b/posts.csv"]
    assert [file.name for file in discover([save(name, "") for name in names]).files] == names


def test_missing_path_is_an_error(dump):
    with pytest.raises(InputError, match=r"\*.jsonl: no such file"):
        find_files([dump, dump / "*.jsonl"])


@pytest.mark.parametrize("target", ["missing", "link"])
def test_broken_link_is_named(target, dump):
    (dump / "link").symlink_to(dump / target)
    for path in (dump / "link", dump, dump / "l*"):
        with pytest.raises(InputError, match="link is a link to nothing"):
            discover(path)
