"""SnowNLP's sentiment model, as shipped."""

import numpy as np


def positivity(text):
    from snownlp import SnowNLP  # Importing loads its models, which takes seconds.

    return SnowNLP(text or " ").sentiments


def candidates(scores):
    """A predictor for each threshold on `scores`, which holds the positivity of every text."""
    for threshold in 1 / (1 + np.exp(np.linspace(-6, 6, 25))):
        yield lambda texts, threshold=threshold: [
            "positive" if scores[text] > threshold else "negative" for text in texts
        ]
