"""Model-written texts for what the teacher reads badly: negation, contrast, slang, English, emoji.

The words of words.toml are set in its frames, and clauses that the teacher is sure of are
joined into contrasts. The same seed and clauses give the same rows.
"""

import random
import tomllib
from pathlib import Path

import polars as pl

CLASSES = ["negative", "neutral", "positive"]
COLUMNS = [f"p_{name}" for name in CLASSES]
OPPOSITE = {"negative": "positive", "positive": "negative"}
SURE = {
    "negative": (0.96, 0.03, 0.01),
    "neutral": (0.03, 0.94, 0.03),
    "positive": (0.01, 0.03, 0.96),
}
# "Not bad" is fainter praise than "good", but "not good" is a plain complaint.
NEGATED = {"positive": (0.93, 0.06, 0.01), "negative": (0.04, 0.11, 0.85)}

TABLES = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))
FRAMES = TABLES.pop("frames")


def entries(text):
    return [entry.replace("_", " ") for entry in text.split()]


class Writer:
    """Each method yields texts with their probabilities."""

    def __init__(self, scored, seed):
        self.words = {
            side: {kind: entries(words) for kind, words in table.items()}
            for side, table in TABLES.items()
        }
        self.random = random.Random(seed)
        short = scored.filter(
            pl.col("text").str.contains(r"^\p{Han}{3,14}$"),
            ~pl.col("text").str.contains("但|可是|不过|虽|却|结果"),
        )
        self.clauses = {
            side: short.filter(pl.col(f"p_{side}") > 0.85)["text"].to_list() for side in CLASSES
        }

    def pick(self, side, *kinds):
        return self.random.choice(self.words[side][self.random.choice(kinds)])

    def frame(self, frames, *words):
        return self.random.choice(entries(frames)).format(*words * 2)

    def sometimes(self, share, text):
        return text if self.random.random() < share else ""

    def about(self, kind, phrase):
        """A phrase with something that it can be said of."""
        thing = self.pick("neutral", "things")
        frames = {"qualities": "{1}{0}", "feelings": "我{0} {1}让人{0} {1}让我{0}"}
        frames |= {"attitudes": "{0}{1} 我{0}{1} {1}我{0}", "remarks": "{1}{0} {1}，{0} {1}真的{0}"}
        return (
            self.frame(frames.get(kind, "{1}{0} {1}，{0}"), phrase, thing)
            if self.random.random() < 0.6
            else phrase
        )

    def sentence(self, kind, phrase):
        opening = self.sometimes(0.2, self.frame(FRAMES["openings"]))
        return (
            opening + self.about(kind, phrase) + self.sometimes(0.35, self.frame(FRAMES["endings"]))
        )

    def clause(self, side):
        if side == "neutral" or self.random.random() < 0.45:
            return self.random.choice(self.clauses[side])
        if self.random.random() < 0.2:
            return self.pick(side, "facts")
        if self.random.random() < 0.2:
            return self.about("remarks", self.pick(side, "remarks"))
        kind = self.random.choice(["qualities", "qualities", "feelings"])
        if self.random.random() < 0.15:
            return self.about(
                kind, self.frame(FRAMES["negations"], self.pick(OPPOSITE[side], kind))
            )
        return self.about(kind, self.frame(FRAMES["degrees"], self.pick(side, kind)))

    def words_in_frames(self, side):
        one_sided = FRAMES["only_blame" if side == "positive" else "only_praise"]
        flipping = f"{FRAMES['negations']} {one_sided}"
        uses = [
            (FRAMES["degrees"], 14, SURE[side]),
            (flipping, 24, NEGATED[side]),
            (FRAMES["emphatic"], 5, SURE[side]),
        ]
        by_kind = {"qualities": uses, "feelings": uses, "remarks": [("{}", 14, SURE[side])]}
        by_kind["attitudes"] = [
            (FRAMES["attitudes"], 20, SURE[side]),
            (FRAMES["not_attitudes"], 20, NEGATED[side]),
        ]
        by_kind["possessions"] = [
            (FRAMES["having"], 10, SURE[side]),
            (FRAMES["lacking"], 24, NEGATED[side]),
        ]
        for kind, uses in by_kind.items():
            for word in self.words[side][kind]:
                if kind != "possessions":
                    yield word, SURE[side]
                for frames, times, wanted in uses:
                    # A word that has its own negator does not take a second in these frames.
                    for _ in range(times if wanted == SURE[side] or word[0] != "不" else 0):
                        yield self.sentence(kind, self.frame(frames, word)), wanted
        for word in self.words[side]["remarks"] * 4:
            yield self.frame("{0}，{1} {1}，{0} {0}_{1}", self.clause("neutral"), word), SURE[side]

    def short_negations(self, side):
        for kind in ("qualities", "feelings", "attitudes"):
            for word in self.words[side][kind]:
                for frame in entries(FRAMES["short_negations"]) if word[0] != "不" else ():
                    yield frame.format(word), NEGATED[side]

    def returns(self, side):
        frames = FRAMES["returning" if side == "positive" else "not_returning"]
        for word in self.words["positive"]["returns"] * 20:
            yield self.sentence("returns", self.frame(frames, word)), SURE[side]

    def lists(self, side):
        """Facts alone, and several clauses of one side, as in a review."""
        for fact in self.words[side]["facts"]:
            yield fact, SURE[side]
            for _ in range(6):
                yield self.sentence("facts", fact), SURE[side]
        for _ in range(1500):
            yield "，".join(self.clause(side) for _ in range(self.random.randint(2, 4))), SURE[side]

    def contrasts(self, side):
        one_sided = FRAMES["to_praise" if side == "positive" else "to_blame"]
        frames = f"{FRAMES['contrasts']} {one_sided}"
        wanted = tuple(0.9 * chance + 0.1 / 3 for chance in SURE[side])
        for _ in range(7000):
            before = self.random.choices([OPPOSITE[side], "neutral", side], [16, 2, 1])[0]
            yield self.frame(frames, self.clause(before), self.clause(side)), wanted

    def english(self, side):
        def of_thing(frames, phrase):
            return self.frame(frames, phrase, self.pick("neutral", "english_things"))

        for word in self.words[side]["english_qualities"] * 12:
            for frames, wanted in (
                (FRAMES["english"], SURE[side]),
                (FRAMES["english_negations"], NEGATED[side]),
            ):
                phrase = self.frame(frames, word)
                if phrase.isascii():
                    yield of_thing("{0} {1}_is_{0} {1}_was_{0} it's_{0} i_am_{0}", phrase), wanted
                else:
                    yield self.sentence("qualities", phrase), wanted
        for word in self.words[side]["english_attitudes"] * 20:
            yield of_thing("i_{0}_{1} {0}_{1} i_really_{0}_{1} we_{0}_{1}", word), SURE[side]
            yield of_thing("i_don't_{0}_{1} i_do_not_{0}_{1} didn't_{0}_{1}", word), NEGATED[side]
        for word in self.words[side]["english_remarks"] * 6:
            yield of_thing("{0} {1},_{0} {0},_{1}", word), SURE[side]
            yield f"{self.clause('neutral')} {word}", SURE[side]

    def neutral(self):
        for kind in ("things", "english_things", "english_remarks"):
            for text in self.words["neutral"][kind]:
                yield text, SURE["neutral"]

    def emoji(self, side):
        """Only a plain label teaches an emoji's weight. Each text must be a new one."""
        label = tuple(float(name == side) for name in CLASSES)
        for emoji in self.words[side]["emoji"] * 24:
            yield f"{self.clause('neutral')}，{self.pick('neutral', 'things')}{emoji}", label


def negates_a_listed_word():
    """A pattern for the clauses that these rows label better than the teacher does."""
    kinds = "qualities", "feelings", "attitudes", "possessions"
    words = [word for side in OPPOSITE for kind in kinds for word in entries(TABLES[side][kind])]
    return f"[不没无](?:有|是|算|会|太|很|够|怎么|那么|什么)*(?:{'|'.join(words)})[了的啊呀吧]?$"


def written(scored, seed=0):
    """A table of `text` and `p_<class>`. `scored` is another such, to take clauses from."""
    writer = Writer(scored, seed)
    parts = (
        writer.words_in_frames,
        writer.short_negations,
        writer.returns,
        writer.lists,
        writer.contrasts,
        writer.english,
    )
    rows = [row for part in parts for side in OPPOSITE for row in part(side)]
    rows += [*writer.neutral(), *(row for side in CLASSES for row in writer.emoji(side))]
    table = pl.DataFrame([(text, *p) for text, p in rows], ["text", *COLUMNS], orient="row")
    return table.unique("text", keep="first", maintain_order=True)
