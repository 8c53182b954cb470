"""Numbers of things in English sentences."""


def counted(number: int, one: str, several: str = "") -> str:
    """`number` before the words that suit it. `several` is `one` with an s, unless it is given.

    >>> counted(1, "row"), counted(1200, "row"), counted(2, "text has", "texts have")
    ('1 row', '1,200 rows', '2 texts have')
    """
    return f"{number:,} {one if number == 1 else several or one + 's'}"
