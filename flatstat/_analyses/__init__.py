"""One function for each question that flatstat answers. The command line and the Python API both call these."""
