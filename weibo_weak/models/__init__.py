"""Models: the kinds of network, what they have in common, and their folder."""
