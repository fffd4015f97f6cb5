"""Files that people try and flatstat does not read: what each is, and how to get one that it does."""

import re
from typing import NamedTuple

from flatstat._io.compression import ARCHIVE_START
from flatstat._io.source import Source
from flatstat._model.errors import CompanionFileError, ForeignFileError, StatisticsFileError, UnsupportedRecordingError


class _Sort(NamedTuple):
    ending: str  # a pattern for how its name ends, or empty
    start: bytes  # one for how its content starts, or empty; either is enough
    what: str
    remedy: str
    error_type: type[ForeignFileError] = UnsupportedRecordingError


def _table_with(*headings: str) -> bytes:
    """A pattern for a line among the first that has all these patterns."""
    return (
        rb"(?i)(?:[^\n]{0,4096}\n){0,12}?" + "".join(rf"(?=[^\n]{{0,4096}}?(?:{each}))" for each in headings).encode()
    )


_NSYS_EXPORT = "convert it with `nsys export --type sqlite`"
_NO_KERNELS = "its kernels are replayed for counters; for times, use `nsys profile`, then `nsys export --type sqlite`"
_SORTS = (
    _Sort(r"\.(nsys-rep|qdrep)", b"NVIDIA Tegra Profiler Report", "a report of Nsight Systems", _NSYS_EXPORT),
    _Sort(r"\.qdstrm", b"", "a raw recording of Nsight Systems", f"import it with QdstrmImporter, then {_NSYS_EXPORT}"),
    _Sort(r"\.(ncu-repz?|nsight-cuprof-report)", b"NVR\0", "a report of Nsight Compute", _NO_KERNELS),
    _Sort(
        r"\.cubex?",
        b"",
        "a Cube profile of Score-P, which has totals and no single calls",
        "record with SCOREP_ENABLE_TRACING=true and give traces.otf2",
    ),
    _Sort(
        r"\.cali",
        b"__rec=",
        "a file of Caliper",
        "convert an event trace to Chrome JSON with cali2traceevent.py, or load a profile with hatchet and pass the "
        "GraphFrame to flatstat.profile",
    ),
    _Sort(
        r"\.tracy",
        b"",
        "a capture of Tracy",
        "export its zones with `tracy-csvexport --unwrap`, and convert them to Chrome JSON or read them by a plug-in",
    ),
    _Sort(r"\.hlo_proto\.pb", b"", "a program that XLA compiled", "give the *.xplane.pb beside it", CompanionFileError),
    _Sort(r"\.otf", b"", "a trace in the first Open Trace Format", "record it as OTF2, as Score-P does"),
    _Sort(
        r"\.(tar|tgz|zip|xz|bz2)",
        ARCHIVE_START,
        "an archive",
        "unpack it first, as only single gzip and zstd files are read",
    ),
    _Sort(
        "",
        _table_with(r"Time ?\(%\)", r"Total Time"),
        "statistics from `nsys stats`, which have no single calls",
        "convert the report itself with `nsys export --type sqlite`",
        StatisticsFileError,
    ),
    _Sort(
        "",
        _table_with(r"Start ?\(ns\)", r"Duration ?\(ns\)"),
        "a table from `nsys stats`",
        "convert the report itself with `nsys export --type sqlite`",
    ),
    _Sort("", _table_with("Kernel Name", "(Metric Name|Block Size)"), "a table of Nsight Compute", _NO_KERNELS),
    _Sort(
        "",
        _table_with(r"(Total Time|Time|Self Duration)\(us\)|\bComputing\b", r"Avg|Device Self|Overlapped"),
        "statistics of an Ascend profiler, which have no single calls",
        "give the run's database, trace_view.json, kernel_details.csv or op_summary*.csv",
        StatisticsFileError,
    ),
    _Sort(
        "",
        _table_with(r"[,;\t]", r"(\b|_)(calls|counts?|instances)\b", r"(\b|_)(total|avg|average|mean)"),
        "a table of statistics, which has no single calls",
        "give the trace that it was made from, or a summary saved with -o NAME.flatstat",
        StatisticsFileError,
    ),
)


def explained(source: Source) -> ForeignFileError | None:
    for sort in _SORTS:
        is_named_so = sort.ending and re.search(rf"{sort.ending}(\.gz|\.zst)?$", source.name, re.IGNORECASE)
        if is_named_so or (sort.start and re.match(sort.start, source.head)):
            return sort.error_type(f"{source.name}: not a format that flatstat reads, but {sort.what}; {sort.remedy}")
    return None
