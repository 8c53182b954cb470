"""The patterns with which the peers clean text. They mean the same to RE2 and to Python."""

import re

EMOTICON = r"\[[^\[\]]{1,12}\]"
NOISE = rf"{EMOTICON}|(?://|回复)?@[0-9a-zA-Z_\-一-龥]+ ?:?|https?://[!-Z^-~]+"
_NOISE = re.compile(NOISE)


def plain(text):
    """In lower case, without emoticons, mentions or links."""
    return _NOISE.sub(" ", text).lower()
