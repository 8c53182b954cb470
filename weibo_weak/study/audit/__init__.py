"""The audit: how good each label source and each emoticon is on the user's own data."""

from pathlib import Path

import msgspec

from weibo_weak.datasets import DISTANT, MESSAGES, STAGES, SourceLine
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.statistics import source_lines
from weibo_weak.readers.gold import read_gold
from weibo_weak.recipe import LabelSettings, PathLike, RecipeLike, load_recipe
from weibo_weak.store.export import export_file
from weibo_weak.store.folders import claim, write_file
from weibo_weak.store.runtime import Runtime
from weibo_weak.study.audit.counts import (
    EmoticonCounts,
    count_gold,
    count_messages,
    counted_identities,
)
from weibo_weak.study.audit.findings import Finding, findings, revised
from weibo_weak.study.audit.mislabelled import judging_model, most_doubtful
from weibo_weak.study.runs import current_stages, finished_stages, write_json
from weibo_weak.training.gold import GoldRows

_AUDIT = "audit"


class Audit(msgspec.Struct):
    """What `audit.json` holds.

    Attributes:
        sources: Each class of each label source. Their `rows` are not counted here.
        emoticons: Emoticons and emoji, commonest first.
        lexicon: The run's lexicon without the drifted emoticons and with the candidates.
        mislabelled: The table of doubtful distant rows, if the run has a model to doubt them.
    """

    messages: int
    gold_rows: int
    sources: list[SourceLine]
    emoticons: list[Finding]
    lexicon: str
    mislabelled: str | None
    dropped: dict[str, int]
    notes: list[str]


def audit(
    folder: PathLike,
    *,
    gold: PathLike | None = None,
    out: PathLike | None = None,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Audit:
    """Weigh every emoticon of a run, reading one part at a time.

    Args:
        folder: The folder of a run. It needs only its `messages`.
        gold: Labelled texts that still have their emoticons.
        out: The folder for the files, if not `audit` in `folder`.
        recipe: Says how the gold is read, and how to label if the run has labelled nothing.
        runtime: Where the parts are read.
    """
    run, loaded, runtime = Path(folder), load_recipe(recipe), runtime or Runtime()
    home = Path(out) if out else run / _AUDIT
    stages = current_stages(finished_stages(run))
    dump, lexicon = MESSAGES.open(run / STAGES["ingest"].folder), None
    if distant := stages.get("distant"):
        settings = msgspec.convert(distant.settings, LabelSettings)
        loaded = msgspec.structs.replace(loaded, label=settings)
        lexicon = DISTANT.details_of(distant).text.lexicon
    labeller = Labeller(loaded, dump.details, lexicon)
    lexicon, file = labeller.lexicon, None
    labelled, dropped = EmoticonCounts(), {}
    notes = ["Without --gold, no emoticon can be found to have drifted."]
    if gold:
        file = read_gold(gold, loaded.ingest)
        labelled = count_gold(GoldRows.of(file), labeller, str(gold))
        dropped, notes = dict(file.dropped), list(file.notes)
        if others := len(file.labels) - labelled.rows:
            notes.append(f"{others:,} gold rows have no polarity, so they judge no emoticon.")
        if labelled.rows and not labelled.having:
            notes.append(
                f"No text of {gold} has an emoticon. If another column keeps them, name it with "
                "--text-column."
            )
    with claim(home, _AUDIT):
        counts, votes = count_messages(dump, labeller, runtime)
        sources = source_lines(votes, labeller, file)
        found = findings(counts, labelled, lexicon)
        words, doubtful = home / "lexicon.toml", home / "mislabelled.csv"
        better = revised(lexicon, found)
        if file and better != revised(lexicon, findings(counts, EmoticonCounts(), lexicon)):
            better = better.shaped_by(counted_identities(GoldRows.of(file), labeller))
        write_file(words, better.to_toml().encode())
        if model := judging_model(stages):
            with export_file(doubtful) as write:
                write(most_doubtful(run / "distant", run / model, runtime))
        else:
            doubtful.unlink(missing_ok=True)
            notes.append("The run has no distant rows and model yet, so no label is doubted.")
        listed = str(doubtful) if model else None
        done = Audit(
            counts.rows,
            len(file.labels) if file else 0,
            sources,
            found,
            str(words),
            listed,
            dropped,
            notes,
        )
        write_json(home / "audit.json", done)
    return done
