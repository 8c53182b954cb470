"""jieba's dictionary and HMM, compiled into the flat tables that the segmenter reads."""

import hashlib
import io
import math
import string
import threading
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs
import safetensors.numpy
import xxhash
from numpy.typing import NDArray

from weibo_weak.errors import InputError, SetupError
from weibo_weak.jit import kernel
from weibo_weak.store.folders import write_file
from weibo_weak.text.buffers import frozen

_LAYOUT = b"tables-1"

# A character that jieba joins into words has a small code; every other one has OUTSIDE.
# Han characters come last, commonest first, which keeps the busy parts of each table together.
_ASCII = string.digits + string.ascii_letters + ".%+#&_-"
OUTSIDE, FIRST_DIGIT = 1, 2
FIRST_LETTER = FIRST_DIGIT + len(string.digits)
POINT = FIRST_DIGIT + _ASCII.index(".")
PERCENT = POINT + 1
FIRST_HAN = FIRST_DIGIT + len(_ASCII)
_HAN = np.arange(0x4E00, 0x9FD6)
CODES = FIRST_HAN + len(_HAN)

# A slot of the trie packs, from the low bits up: the code that leads to it, the index of its
# word's score, and the base of its children. The child for `code` is in slot `base + code`.
# No two nodes share a base, so the code alone proves that a slot is the child sought.
# Slot 0, to which no code leads, says whether any word is a SPLIT_WORD (of frequency 0).
CODE_MASK, SCORE_SHIFT, SCORE_MASK, BASE_SHIFT = (1 << 15) - 1, 15, (1 << 22) - 1, 37
ROOT = 1
NO_WORD, SPLIT_WORD = 0, 1

_building = threading.Lock()


class Tables(NamedTuple):
    """Everything that segmenting needs.

    Attributes:
        codes: The code of each character below U+10000.
        trie: The double array described above.
        scores: Log probabilities of words; minus infinity for NO_WORD and SPLIT_WORD. The last
            is that of a character at which no word starts.
        emissions: For each code, the HMM's log probability in the states B, M, E and S.
        transitions: From each state to each state; the fifth row is the start.
    """

    codes: NDArray[np.uint16]
    trie: NDArray[np.int64]
    scores: NDArray[np.float64]
    emissions: NDArray[np.float64]
    transitions: NDArray[np.float64]


def read_user_words(paths: Iterable[str | Path], lower: bool = False) -> str:
    """The lines of user dictionaries in jieba's format: `word [frequency] [tag]`.

    With `lower` they suit plain text, in which a word written with capitals would never match.
    """
    lines = []
    for path in map(Path, paths):
        try:
            lines += path.read_text(encoding="utf-8-sig").split("\n")
        except FileNotFoundError:
            raise InputError(f"{path}: no such dictionary file.") from None
        except UnicodeDecodeError:
            raise InputError(f"{path}: a dictionary must be saved as UTF-8.") from None
    words = "\n".join(line.strip().replace("\t", " ") for line in lines if line.strip())
    return words.encode().lower().decode() if lower else words


def load_tables(user_words: str = "") -> Tables:
    """The tables for jieba's dictionary plus `user_words`, from the user's cache if there."""
    with _building:
        return _load(user_words)


@lru_cache(maxsize=4)
def _load(user_words: str) -> Tables:
    spec = find_spec("jieba")
    if spec is None or spec.origin is None:
        raise SetupError("jieba is not installed. Install weibo-weak again.")
    dictionary = Path(spec.origin).with_name("dict.txt")
    with dictionary.open("rb") as file:
        words = hashlib.file_digest(file, xxhash.xxh3_64).digest()
    key = xxhash.xxh3_64_hexdigest(_LAYOUT + words + user_words.encode())
    path = platformdirs.user_cache_path("weibo-weak") / f"segmenter-{key}"
    content = seal = b""
    with suppress(OSError), path.open("rb") as file:
        content, seal = file.read(max(0, path.stat().st_size - 8)), file.read()
    if xxhash.xxh3_64_digest(content) != seal:
        content = safetensors.numpy.save(_compile(dictionary.read_bytes(), user_words)._asdict())
        with suppress(OSError):
            write_file(path, content + xxhash.xxh3_64_digest(content))
    return Tables(**{name: frozen(a) for name, a in safetensors.numpy.load(content).items()})


def _counted_words(dictionary: bytes, user_words: str) -> tuple[dict[str, int], int]:
    """The frequency of each word, and the total by which jieba divides them."""
    if not user_words:  # jieba would also list every word's beginnings, which takes half a second.
        cells = dictionary.decode().split()
        counts = list(map(int, cells[1::3]))
        return dict(zip(cells[::3], counts, strict=True)), sum(counts)
    import jieba
    from jieba import finalseg

    # jieba itself reads the words, so that a missing frequency gets the value jieba would give.
    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(io.BytesIO(dictionary))
    tokenizer.initialized = True
    others, finalseg.Force_Split_Words = finalseg.Force_Split_Words, set()
    try:
        tokenizer.load_userdict(io.StringIO(user_words))
        split = finalseg.Force_Split_Words
    finally:
        finalseg.Force_Split_Words = others
    words = {word: count for word, count in tokenizer.FREQ.items() if count or word in split}
    return words, tokenizer.total


def _compile(dictionary: bytes, user_words: str) -> Tables:
    with warnings.catch_warnings(action="ignore"):
        from jieba import finalseg

    words, total = _counted_words(dictionary, user_words)
    counts = np.array(list(words.values()))
    lengths = np.array(list(map(len, words)))
    points = np.minimum(np.frombuffer("".join(words).encode("utf-32-le"), np.uint32), 0xFFFF)
    use = np.bincount(points, np.repeat(counts, lengths), 0x10000)
    alphabet = [*map(ord, _ASCII), *_HAN[np.argsort(-use[_HAN], kind="stable")].tolist()]
    codes = np.full(0x10000, OUTSIDE, np.uint16)
    codes[alphabet] = np.arange(FIRST_DIGIT, CODES)

    distinct, ranks = np.unique(np.concatenate([[0], counts]), return_inverse=True)
    # math.log, not np.log: a difference in the last bit would turn some ties the other way.
    logs = [math.log(count) - math.log(total) for count in [*distinct[1:].tolist(), 1]]
    emissions = [
        [finalseg.emit_P[state].get(chr(point), finalseg.MIN_FLOAT) for state in "BMES"]
        for point in [0] * FIRST_DIGIT + alphabet
    ]
    rows = [*(finalseg.trans_P[state] for state in "BMES"), finalseg.start_P]
    return Tables(
        codes=codes,
        trie=_double_array(codes[points], lengths, ranks[1:] + SPLIT_WORD),
        scores=np.array([-np.inf, -np.inf, *logs]),
        emissions=np.array(emissions),
        transitions=np.array([[row.get(to, finalseg.MIN_FLOAT) for to in "BMES"] for row in rows]),
    )


def _double_array(
    letters: NDArray[np.uint16], lengths: NDArray[Any], score_indices: NDArray[Any]
) -> NDArray[np.int64]:
    starts = np.cumsum(lengths) - lengths
    alive = np.flatnonzero(np.minimum.reduceat(letters, starts) != OUTSIDE)
    node_of_word = np.zeros(len(lengths), np.int64)
    levels: list[NDArray[np.int64]] = []
    nodes = 1
    while len(alive):
        pairs = node_of_word[alive] << SCORE_SHIFT | letters[starts[alive] + len(levels)]
        level, position = np.unique(pairs, return_inverse=True)
        node_of_word[alive] = nodes + position
        nodes += len(level)
        levels.append(level)
        alive = alive[lengths[alive] > len(levels)]
    # Edge `i` leads to node `i + 1`, and the edges are sorted by parent, then by code.
    edges = np.concatenate(levels)
    parents, edge_codes = edges >> SCORE_SHIFT, edges & CODE_MASK
    bounds = np.searchsorted(parents, np.arange(nodes + 1))
    order = np.argsort(-np.diff(bounds)[1:], kind="stable") + 1

    bases = np.zeros(nodes, np.int64)
    bases[0] = ROOT
    room = 4 * nodes
    while not _place(bounds, edge_codes, order, bases, *np.zeros((2, room), np.bool_)):
        room *= 2
    scores = np.zeros(nodes, np.int64)
    usable = node_of_word > 0
    scores[node_of_word[usable]] = score_indices[usable]
    trie = np.zeros(bases.max() + CODES, np.int64)
    trie[bases[parents] + edge_codes] = (
        bases[1:] << BASE_SHIFT | scores[1:] << SCORE_SHIFT | edge_codes
    )
    trie[0] = (score_indices == SPLIT_WORD).any()
    return trie


@kernel
def _place(
    bounds: NDArray[np.int64],
    codes: NDArray[np.int64],
    order: NDArray[np.int64],
    bases: NDArray[np.int64],
    slot_taken: NDArray[np.bool_],
    base_taken: NDArray[np.bool_],
) -> bool:
    """Give each node, largest first, a base at which its children fit. False if out of room."""
    first = ROOT + CODES
    base, size_at_restart = first, CODES
    for node in order:
        start, stop = bounds[node], bounds[node + 1]
        if start == stop:
            break
        # Where a large node did not fit, one of nearly its size will not either.
        if 2 * (stop - start) <= size_at_restart:
            base, size_at_restart = first, stop - start
        while True:
            if base + CODES >= len(slot_taken):
                return False
            edge = start
            while edge < stop and not slot_taken[base + codes[edge]]:
                edge += 1
            if edge == stop and not base_taken[base]:
                break
            base += 1
        bases[node] = base
        base_taken[base] = True
        for edge in range(start, stop):
            slot_taken[base + codes[edge]] = True
    return True
