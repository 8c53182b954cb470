"""The `speed` suite: each stage and interface against its strongest peer."""

from tests.benchmarks import ingesting, predicting, pretraining, segmenting, training, whole_runs

BENCHMARKS = {
    "segment": segmenting.segment,
    "train": training.train,
    "word-order": pretraining.word_order,
    "ingest": ingesting.ingest,
    "predict": predicting.bulk,
    "one": predicting.one,
    "start": predicting.start,
    "shards": whole_runs.to_shards,
    "model": whole_runs.to_model,
    "tokens": segmenting.tokens,
}
ON_REQUEST = {"tokens"}
