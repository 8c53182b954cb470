import pytest

from weibo_weak import Recipe, RecipeError, load_recipe


def test_paper_recipe_has_the_papers_numbers():
    paper = load_recipe("paper")
    assert (paper.vocab.size, *paper.pretrain.hidden) == (5000, 200, 200, 200)
    assert (paper.pretrain.batch, paper.pretrain.dropout, paper.pretrain.input_dropout) == (
        10,
        0.5,
        0,
    )
    assert (paper.pretrain.slowdown, paper.pretrain.check_every) == (0.8, 10_000)
    assert (paper.label.per_class, paper.vocab.features) == (800_000, ("word",))


def test_default_recipe_by_name_is_the_defaults():
    assert load_recipe("default") == load_recipe() == Recipe()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[label]\nperclass = 5", "Did you mean `label.per_class`"),
        ("[labels]\nper_class = 5", "Did you mean `label.per_class`"),
        ("[label]\nper_class = 0", "label.per_class"),
        ("[pretrain]\nhidden = [8, 8]", "relu"),
        ("[pretrain]\nrate = inf", "pretrain.rate"),
        ("[label\n", "not TOML"),
    ],
)
def test_bad_recipe_names_the_setting(tmp_path, content, message):
    (tmp_path / "mine.toml").write_text(content)
    with pytest.raises(RecipeError, match=message):
        load_recipe(tmp_path / "mine.toml")


def test_settings_given_as_text_take_the_type_of_their_key():
    recipe = load_recipe(
        None, {"finetune.refit": "false", "pretrain.hidden": "32", "label.seed": "7"}
    )
    assert (recipe.finetune.refit, recipe.pretrain.hidden, recipe.label.seed) == (False, (32,), 7)


def test_file_named_in_a_recipe_is_found_beside_it(tmp_path):
    (tmp_path / "words.toml").touch()
    (tmp_path / "mine.toml").write_text('[label]\nlexicon = "words.toml"')
    assert load_recipe(tmp_path / "mine.toml").label.lexicon == str(tmp_path / "words.toml")
