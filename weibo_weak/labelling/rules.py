"""Labels from the keywords, hashtags and patterns of a lexicon file."""

from weibo_weak.datasets import MessagesDetails
from weibo_weak.errors import RecipeError
from weibo_weak.labelling.sources import Source, Texts, Votes
from weibo_weak.recipe import Recipe
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.rules import RuleMatcher


class Rules(Source):
    """A text with the cues of only one class has that class."""

    name, cue, undecided = "rules", "keyword", "rules of several classes"

    def __init__(self, recipe: Recipe, lexicon: Lexicon, dump: MessagesDetails) -> None:
        super().__init__(recipe, lexicon, dump)
        if not lexicon.rules:
            raise RecipeError(
                "The source `rules` needs a lexicon file with a table such as [rules.joy]. Name "
                "the file with label.lexicon."
            )
        self._matcher = RuleMatcher(lexicon.rules, lexicon.aliases)
        self.classes = self._matcher.classes

    def vote(self, texts: Texts) -> Votes:
        return Votes.of(self._matcher.find(texts.plain, texts.emoticons))

    def remove_cues(self, texts: Texts) -> Texts:
        return texts._replace(plain=self._matcher.remove(texts.plain))
