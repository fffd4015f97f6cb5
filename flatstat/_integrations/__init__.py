"""Other programs' stores, which a profile is joined to or written into."""
