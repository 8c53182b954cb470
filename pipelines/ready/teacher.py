"""The ready model's teacher: bert-base-chinese, fine-tuned on model-labelled messages.

    python pipelines/ready/teacher.py train labelled/train.jsonl teacher-model
    python pipelines/ready/teacher.py score teacher-model texts.jsonl scores.jsonl

The scores are a dump for `label.sources = ["scores"]`. This needs torch and transformers.
"""

from pathlib import Path

import polars as pl
import torch
import transformers
import typer

START = "google-bert/bert-base-chinese"
CLASSES = ["negative", "neutral", "positive"]
BATCH, RATE, MOST_TOKENS, FROZEN_LAYERS = 24, 5e-5, 128, 3
EMOTICON = r"\[\w{1,12}\]"

app = typer.Typer()


def logits(model, tokenizer, texts):
    inputs = tokenizer(
        texts, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
    )
    with torch.autocast("cpu", torch.bfloat16):
        return model(**inputs).logits.float()


def batches_of_like_length(texts):
    """Random batches with little padding: rows are sorted by length within groups of 50 batches."""
    lengths = torch.tensor([len(text) for text in texts])
    groups = torch.randperm(len(texts)).split(50 * BATCH)
    batches = [rows for group in groups for rows in group[lengths[group].argsort()].split(BATCH)]
    return [batches[at] for at in torch.randperm(len(batches))]


@app.command()
def train(labelled: Path, out: Path, epochs: int = 1, seed: int = 0):
    """Fine-tune on the `text` and `label` of a JSONL file. Half the rows lose their emoticons."""
    torch.manual_seed(seed)
    rows, text = pl.read_ndjson(labelled), pl.col("text")
    is_even = pl.int_range(pl.len()) % 2 == 0
    rows = rows.with_columns(
        pl.when(is_even).then(text.str.replace_all(EMOTICON, " ")).otherwise(text)
    )
    texts = rows["text"].to_list()
    targets = torch.tensor([CLASSES.index(label) for label in rows["label"]])
    tokenizer = transformers.AutoTokenizer.from_pretrained(START)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        START, num_labels=len(CLASSES)
    )
    for frozen in (model.bert.embeddings, *model.bert.encoder.layer[:FROZEN_LAYERS]):
        frozen.requires_grad_(False)
    steps = [batch for _ in range(epochs) for batch in batches_of_like_length(texts)]
    moving = [weights for weights in model.parameters() if weights.requires_grad]
    optimizer = torch.optim.AdamW(moving, RATE, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, len(steps) // 10, len(steps))
    model.train()
    with typer.progressbar(steps) as batches:
        for batch in batches:
            outputs = logits(model, tokenizer, [texts[row] for row in batch])
            torch.nn.functional.cross_entropy(outputs, targets[batch]).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)


def scorer(teacher):
    """A function from texts to a row of probabilities for each, in the order of `CLASSES`."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(teacher)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        teacher, dtype=torch.bfloat16, num_labels=len(CLASSES)
    ).eval()

    @torch.inference_mode()
    def probabilities(texts):
        found = torch.empty(len(texts), len(CLASSES))
        for batch in torch.tensor([len(text) for text in texts]).argsort().split(64):
            found[batch] = logits(model, tokenizer, [texts[row] for row in batch]).softmax(1)
        return found.numpy()

    return probabilities


@app.command()
def score(teacher: Path, texts: Path, out: Path):
    """Write each `text` of a JSONL file with the teacher's `p_<class>`."""
    rows = pl.read_ndjson(texts).select("text")
    found = scorer(teacher)(rows["text"].to_list()).astype(float).round(3)
    rows.hstack(pl.DataFrame(found, [f"p_{name}" for name in CLASSES], orient="row")).write_ndjson(
        out
    )


if __name__ == "__main__":
    app()
