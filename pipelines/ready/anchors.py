"""Write the model-written sentences that fine-tuning holds still. They have no corpus text."""

import random
from pathlib import Path

import polars as pl
from written import COLUMNS, OPPOSITE, Writer

import weibo_weak

ANCHORS = Path(weibo_weak.__file__).parent / "models/joint/anchors.txt"
CASES = Path(__file__).parents[2] / "tests/cases"


def main():
    writer = Writer(pl.DataFrame(schema={"text": pl.String, **dict.fromkeys(COLUMNS, float)}), 1)
    # Clauses otherwise come from the corpora.
    writer.clauses = {
        side: words["remarks"] for side, words in writer.words.items() if side in OPPOSITE
    }
    writer.clauses["neutral"] = writer.words["neutral"]["things"]
    tests = {text for file in CASES.glob("*.jsonl") for text in pl.read_ndjson(file)["text"]}
    sizes = {
        writer.words_in_frames: 130,
        writer.contrasts: 35,
        writer.english: 30,
        writer.returns: 5,
    }
    chosen = []
    for part, size in sizes.items():
        for side in OPPOSITE:
            texts = sorted({text for text, _ in part(side)} - tests)
            chosen += random.Random(0).sample(texts, size)
    ANCHORS.write_text("\n".join(chosen) + "\n", "utf-8")


if __name__ == "__main__":
    main()
