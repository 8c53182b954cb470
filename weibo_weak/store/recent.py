"""Parts that a run has just written, kept in memory for the stage that reads them next."""

from threading import Lock
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


class RecentParts:
    """Tables by the checksum of their part. Those beyond `most_bytes` are read from disk."""

    def __init__(self, most_bytes: int = 0) -> None:
        self._room, self._lock = most_bytes, Lock()
        self._tables: dict[str, tuple[pa.Table, int]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RecentParts, ()  # The workers of a cluster keep nothing.

    def add(self, checksum: str, table: "pa.Table") -> None:
        """Keep `table`, if there is room."""
        size = table.nbytes
        with self._lock:
            if size <= self._room and checksum not in self._tables:
                self._tables[checksum], self._room = (table, size), self._room - size

    def take(self, checksum: str) -> "pa.Table | None":
        """The table, if it was kept. It is kept no longer."""
        with self._lock:
            table, size = self._tables.pop(checksum, (None, 0))
            self._room += size
        return table

    def clear(self) -> None:
        """Let go of the tables that no stage asked for."""
        for checksum in list(self._tables):
            self.take(checksum)
