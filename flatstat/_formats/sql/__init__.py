"""What the formats that are SQLite databases share."""
