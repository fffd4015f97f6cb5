"""Bytes in and out: sources, compression, atomic files and the external sort."""
