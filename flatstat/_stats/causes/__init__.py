"""Which keys account for the spread of some values. It knows nothing of traces; docs/show.md describes the method."""
