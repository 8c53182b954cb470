"""The names of the classes that have a fixed meaning, and the limit on all others."""

NEGATIVE, NEUTRAL, POSITIVE = "negative", "neutral", "positive"
POLARITIES = (NEGATIVE, POSITIVE)
SENTIMENTS = (NEGATIVE, NEUTRAL, POSITIVE)
MOST_CLASSES = 100
