"""A file copied to Parquet without any cleaning."""

import polars as pl
import pyarrow as pa
from tqdm import tqdm

from tests.benchmarks.corpora import DUMP_SCHEMA
from tests.benchmarks.measure import CORES


def polars_scan(path, out, compression="uncompressed"):
    """Streams, with the schema given. Like the product, it compresses nothing unless told."""
    scan = pl.scan_csv if path.suffix == ".csv" else pl.scan_ndjson
    sink = {"compression": compression, "statistics": False, "mkdir": True}
    scan(path, schema=DUMP_SCHEMA).sink_parquet(out / "messages.parquet", **sink)


def datatrove_scan(folder, suffix, out):
    """A task for each core. It shares out whole files, so `folder` has a file for each."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers.csv import CsvReader
    from datatrove.pipeline.readers.jsonl import JsonlReader
    from datatrove.pipeline.writers import ParquetWriter
    from datatrove.utils.logging import logger

    logger.disable("datatrove")
    tqdm.get_lock()  # Or each worker makes a semaphore, and leaks it.
    reader = (CsvReader if suffix == ".csv" else JsonlReader)(str(folder))
    metadata = pa.struct({"created_at": pa.string(), "file_path": pa.string()})
    schema = pa.schema({"text": pa.string(), "id": pa.string(), "metadata": metadata})
    writer = ParquetWriter(str(out / "messages"), compression=None, schema=schema)
    logs = str(out / "logs")
    LocalPipelineExecutor([reader, writer], len(CORES), logging_dir=logs, start_method="fork").run()
