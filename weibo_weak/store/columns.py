"""Keeping the names of a user's columns apart from ours."""

from collections.abc import Collection, Sequence


def stored_names(names: Sequence[str], ours: Collection[str]) -> list[str]:
    """The user's `names`, with `input_` before each that is one of `ours`, until it is free.

    >>> stored_names(["likes", "text", "input_text"], ["id", "text"])
    ['likes', 'input_input_text', 'input_text']
    """
    taken, stored = {*ours, *names}, []
    for name in names:
        if name in ours:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        stored.append(name)
    return stored
