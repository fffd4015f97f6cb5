"""The errors that reach users. Each message is one line that names the file or option and the cause."""

from flatstat._model.notices import Notice


class FlatstatError(Exception):
    """Bad input, or an I/O failure. The command exits with status 1."""

    notices: tuple[Notice, ...] = ()  # those that may explain it


class UsageError(FlatstatError, ValueError):
    """An option, or a combination of options, that makes no sense. The command exits with status 2."""


class RunError(FlatstatError):
    """A failure that leaving out an input cannot mend, such as a full `TMPDIR`. Even --keep-going ends at it."""


class ForeignFileError(FlatstatError):
    """A file in no format that flatstat reads. Directories may hold such files."""

    is_recorded_data = False  # a profiler has written it, so no output may replace it


class UnsupportedRecordingError(ForeignFileError):
    """A profiler's report or an archive, whose calls flatstat cannot read."""

    is_recorded_data = True


class CompanionFileError(ForeignFileError):
    """A file that a profiler writes beside its traces, such as its metadata, and that holds no calls."""

    is_recorded_data = True


class StatisticsFileError(CompanionFileError):
    """A table that was computed from calls, by a profiler or by flatstat."""

    is_recorded_data = False


class DataLossWarning(UserWarning):
    """Recorded data is missing from a result. The command prints the same message, and fails on it with --strict."""
