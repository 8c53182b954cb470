"""How a raw file would be read, from its first rows alone."""

from pathlib import Path
from typing import NamedTuple

from weibo_weak.readers.batches import Rejected
from weibo_weak.readers.crawlers import Crawler, likely_crawler
from weibo_weak.readers.fields import NoMessages
from weibo_weak.readers.walk import PathWalk
from weibo_weak.recipe import IngestSettings


class Preview(NamedTuple):
    """The first source of messages under a path.

    Attributes:
        source: Its name; that of a member, for a zip.
        format: Its container, such as `CSV`.
        compression: Such as `gzip`, if there is any.
        encoding: None for a binary container.
        columns: Each column's role, such as `text` or `date`, or None.
        rows: Raw values by role, for the first rows.
        rejected: The rows that were not read, as far as the preview went.
        crawler: The likely crawler, if it is one that loses emoticons.
    """

    source: str
    format: str
    compression: str | None
    encoding: str | None
    columns: dict[str, str | None]
    rows: list[dict[str, str | None]]
    rejected: list[Rejected]
    crawler: Crawler | None

    @property
    def texts(self) -> list[str]:
        """The raw texts of `rows`."""
        return [row["text"] or "" for row in self.rows]


def preview(path: str | Path, settings: IngestSettings, rows: int = 1000) -> Preview:
    """Describe `path`, with up to `rows` rows. These run on into its other files, if it has any."""
    found = None
    for reader, batch in PathWalk(path, settings).batches():
        if found is None:
            fields, source = batch.fields, reader.source
            roles = {names[0]: role for role, names in fields.roles.items() if names}
            roles |= dict.fromkeys(fields.roles["probability"], "probability")
            columns = {name: roles.get(name) for name in fields.columns}
            described = (source.name, reader.format, source.compression, reader.encoding)
            found = Preview(*described, columns, [], [], likely_crawler(columns))
        found.rows.extend(batch.rows.head(rows - len(found.rows)).to_dicts())
        found.rejected.extend(batch.rejected)
        if max(len(found.rows), len(found.rejected)) >= rows:
            break
    if found is None:
        raise NoMessages(f"{path} has no rows.")
    return found
