"""The `breadth` suite: whatever else a user may wait for."""

from tests.benchmarks import features, interfaces, packed, reading, segmenting, training


def haswell(bench):
    """Our kernels without AVX-512. The peers keep it."""
    environment = {
        "NUMBA_CPU_NAME": "haswell",
        # Left unset, this would add the host's own features back.
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(bench.work / "haswell"),
    }
    for benchmark in (segmenting.segment, training.train):
        benchmark(bench, environment, ", built for Haswell")


BENCHMARKS = {
    "readers": reading.readers,
    "packed": packed.packed,
    "tiny-files": reading.tiny_files,
    "awkward-text": reading.awkward_text,
    "bad-rows": reading.bad_rows,
    "stages": interfaces.stages,
    "predict-files": interfaces.predict_files,
    "features": features.features,
    "api": interfaces.api,
    "study": interfaces.study,
    "first-run": interfaces.first_run,
    "help": interfaces.help_page,
    "haswell": haswell,
}
ON_REQUEST = set()
