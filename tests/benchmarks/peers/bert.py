"""bert-base-chinese, fine-tuned on gold alone with the usual settings."""

import time

import torch
import transformers

NAME = "google-bert/bert-base-chinese"
EPOCHS, BATCH, RATE, MOST_TOKENS = 3, 16, 3e-5, 128


def finetune(train, test, most_steps=None):
    """The test predictions, and the CPU seconds of the training steps alone."""
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    texts, labels = train
    classes = sorted(set(labels))
    targets = torch.tensor([classes.index(label) for label in labels])
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        NAME, num_labels=len(classes)
    )

    def logits(batch):
        inputs = tokenizer(
            batch, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
        )
        with torch.autocast("cpu", torch.bfloat16):
            return model(**inputs).logits.float()

    steps = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(texts)).split(BATCH)]
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, len(steps) // 10, len(steps))
    model.train()
    start = time.process_time()
    for rows in steps[:most_steps]:
        outputs = logits([texts[row] for row in rows])
        torch.nn.functional.cross_entropy(outputs, targets[rows]).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    cpu_seconds = time.process_time() - start
    model.eval()
    with torch.inference_mode():
        chosen = [logits(test[at : at + BATCH]).argmax(1) for at in range(0, len(test), BATCH)]
    return [classes[at] for at in torch.cat(chosen)], cpu_seconds
