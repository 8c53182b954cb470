"""A model: the way from raw text to a bag, the weights, and their folder."""
