"""NBSVM (Wang and Manning, 2012), in its logistic form, on word and character n-grams."""

from itertools import pairwise

import numpy as np
import rjieba
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression


def _ngrams(text):
    words = rjieba.cut(text)
    pairs = map(" ".join, pairwise(words))
    return [*(f"<{word}>" for word in words), *pairs, *text, *map("".join, pairwise(text))]


def candidates(texts, labels):
    """A predictor for each strength of the penalty."""
    vectorizer = CountVectorizer(analyzer=_ngrams, binary=True)
    bags, positive = vectorizer.fit_transform(texts), np.array(labels) == "positive"
    above, below = (1 + np.asarray(bags[rows].sum(axis=0)) for rows in (positive, ~positive))
    ratios = np.log(above / above.sum()) - np.log(below / below.sum())
    for freedom in (0.03, 0.1, 0.3, 1, 10):
        model = LogisticRegression(C=freedom, solver="liblinear").fit(bags.multiply(ratios), labels)
        yield lambda texts, model=model: model.predict(vectorizer.transform(texts).multiply(ratios))
