"""Our models for the accuracy suite. No gold text of any set is among their distant rows."""

from functools import partial

import numpy as np
import polars as pl

import weibo_weak
from tests.benchmarks import product
from tests.benchmarks.measure import side_by_side
from weibo_weak.metrics import score

NO_REFIT = {"finetune.refit": False}


def gold_splits(bench):
    options = bench.options
    return bench.corpora.splits(options.sets, options.splits or bench.size(None, ["0"]))


def pretrain(bench, recipe, out, settings=None, until="pretrain"):
    """Run the stages that need no gold, and return their costs."""
    bench.finished(recipe)
    exclude = bench.once("gold texts", partial(_write_gold_texts, bench))
    return product.run(
        recipe, dump=bench.dump, out=out, exclude=exclude, settings=settings, until=until
    )


def shared_pretraining(bench, recipe="default"):
    """The folder and the costs of a recipe's one pretraining for all sets."""
    out = bench.work / f"shared-{recipe}"
    return out, bench.once(out, lambda: pretrain(bench, recipe, out))


def _write_gold_texts(bench):
    frames = [pl.read_csv(path) for split in bench.corpora.splits() for path in split[1:]]
    columns = [frame[name] for frame in frames for name in ("text", "as_posted")]
    texts = pl.concat([*columns, pl.read_ndjson(bench.corpora.emotions)["text"]])
    path = bench.work / "gold-texts.parquet"
    texts.drop_nulls().unique().sort().to_frame("text").write_parquet(path)
    return path


def scored(classifier, texts, labels):
    classes = classifier.classes_.tolist()
    positions = np.array([classes.index(label) for label in labels])
    return score(classifier.predict_proba(texts), positions, classes)


def fit(train, dev, settings=NO_REFIT, **start):
    """Fine-tune. `start` is a `pretrained` folder, or a `recipe` to train on gold alone."""
    return weibo_weak.SentimentClassifier(settings=settings, **start).fit(*train, dev=dev)


def finetuned(splits, *, on="test", column="text", labels=None, **how):
    """The scores of a model fine-tuned on each split, or on its first few `labels`."""
    return side_by_side(partial(_finetuned, on, column, labels, how), splits)


def _finetuned(on, column, labels, how, split):
    train, dev, test = split.read(column)
    train = [each[:labels] for each in train]
    return scored(fit(train, dev, threads=1, **how), *{"dev": dev, "test": test}[on])


def paper_scores(tokens, split):
    """Before and after fine-tuning. This recipe counts gold words and validates on dev, so each
    split has a vocabulary and a pretraining of its own."""
    out = tokens.with_name(f"{split.name}-{split.train.parent.name}")
    runtime = weibo_weak.Runtime(1)
    shared = {"recipe": "paper", "runtime": runtime}
    weibo_weak.vocab(tokens, out / "vocab", gold=split.train, **shared)
    weibo_weak.encode(tokens, out / "vocab", out / "shards", runtime=runtime)
    weibo_weak.pretrain(out / "shards", out / "pretrained", dev=split.dev, **shared)
    weibo_weak.finetune(out / "pretrained", out / "model", **split.files(), **shared)
    return [weibo_weak.evaluate(out / model, split.test) for model in ("pretrained", "model")]
