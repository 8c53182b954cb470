"""Using a model on files: evaluation and prediction."""
