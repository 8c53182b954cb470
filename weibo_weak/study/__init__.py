"""The experiments of the paper, the emoticon audit and the report."""
