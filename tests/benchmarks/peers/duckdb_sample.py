"""DuckDB from a dump to messages in Parquet, and from those to a balanced distant sample.

The SQL covers what is common in the dump, so it does somewhat less than the product: no HTML
emoticons, cut markers, odd dates or damaged rows.
"""

import duckdb

from tests.benchmarks.peers.plain import NOISE

_MESSAGES = r"""
    WITH raw AS (
        SELECT id, created_at, filename,
            CASE WHEN contains(text, '<') OR contains(text, '&') OR contains(text, chr(8203))
                THEN replace(regexp_replace(text, '</?(a|br|img|span)\b[^<>]*>|\x{200b}', '', 'g'),
                    '&amp;', '&')
                ELSE text END AS text
        FROM read_json($dump, format = 'newline_delimited', filename = true,
            columns = {id: 'VARCHAR', text: 'VARCHAR', created_at: 'VARCHAR'})
        WHERE $store OR contains(text, '[')
    ), parted AS (SELECT *, split_part(text, '//@', 1) AS own FROM raw)
    SELECT id, own AS text,
        CASE WHEN strlen(own) < strlen(text) THEN text[length(own) + 1:] ELSE '' END AS quoted,
        try_cast(created_at AS TIMESTAMP) AS created_at, filename AS file
    FROM parted
"""
_STORE = f"COPY ({_MESSAGES}) TO $out (FORMAT parquet, COMPRESSION uncompressed)"
_GIST = "hash(regexp_replace(plain, '[^0-9a-z一-龥]+', '', 'g'))"
_PLAIN = f"lower(regexp_replace(text, '{NOISE}', ' ', 'g'))"
_CANDIDATES = f"""
CREATE TABLE candidates AS
WITH marked AS (
    SELECT text, regexp_matches(text, $positive) AS label, regexp_matches(text, $negative) AS other
    FROM MESSAGES WHERE contains(text, '[')
), cleaned AS (SELECT {_PLAIN} AS plain, label FROM marked WHERE label != other)
SELECT plain, label, {_GIST} AS rank FROM cleaned
WHERE regexp_matches(plain, '(?s)[一-龥].*[一-龥].*[一-龥]')
"""
# Only keys are grouped and sorted; the texts are fetched for the chosen rows alone.
_DISTINCT = f"""
CREATE TABLE usable AS
SELECT rank, min(label) AS label, min(rowid) AS place FROM candidates
WHERE rank NOT IN (SELECT {_GIST} FROM (SELECT {_PLAIN} AS plain FROM read_csv($gold)))
GROUP BY rank HAVING min(label) = max(label)
"""
_SAMPLE = """
COPY (
    SELECT plain AS text, label::TINYINT AS label FROM candidates WHERE rowid IN (
        (SELECT place FROM usable WHERE label ORDER BY rank LIMIT $size) UNION ALL
        (SELECT place FROM usable WHERE NOT label ORDER BY rank LIMIT $size)
    )
) TO $out (FORMAT parquet, COMPRESSION uncompressed, ROW_GROUP_SIZE 32768)
"""


def sample(dump, gold, lexicon, per_class, out, store=True):
    """Return the path of the distant rows.

    Unless it must `store` the messages, it reads only their text, and drops those without a
    bracket before it cleans any.
    """
    messages, distant = str(out / "messages.parquet"), str(out / "distant.parquet")
    patterns = {side: rf"\[(?:{'|'.join(names)})\]" for side, names in lexicon.items()}
    config = {"preserve_insertion_order": False, "temp_directory": str(out / "spill")}
    with duckdb.connect(config=config) as database:
        database.execute("SET enable_progress_bar = false")
        raw = {"dump": list(map(str, dump)), "store": store}
        if store:
            database.execute(_STORE, {**raw, "out": messages})
            source, given = "read_parquet($messages)", {"messages": messages}
        else:
            source, given = f"({_MESSAGES})", raw
        database.execute(_CANDIDATES.replace("MESSAGES", source), {**given, **patterns})
        database.execute(_DISTINCT, {"gold": list(map(str, gold))})
        counts = database.sql("SELECT count(*) FROM usable GROUP BY label").fetchall()
        database.execute(_SAMPLE, {"size": min(per_class, min(counts)[0]), "out": distant})
    return distant
