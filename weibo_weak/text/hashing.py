"""The 64-bit hash behind ranks and feature keys. Stored data depends on it, so it never changes."""

from weibo_weak.jit import inline, unsigned

START = unsigned(0xCBF29CE484222325)
_GOLDEN = unsigned(0x9E3779B97F4A7C15)
_SPREAD = unsigned(0xD6E8FEB86659FD93)


@inline
def absorb(state: int, value: int) -> int:
    """The state after one more code point or hash."""
    state = (state ^ unsigned(value)) * _GOLDEN
    return state ^ state >> unsigned(32)


@inline
def finish(state: int) -> int:
    """A hash whose every bit depends on all that `state` absorbed."""
    state = state * _SPREAD
    return state ^ state >> unsigned(29)
