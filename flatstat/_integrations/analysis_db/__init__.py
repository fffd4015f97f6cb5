"""The analysis database of rocprofiler-compute."""
