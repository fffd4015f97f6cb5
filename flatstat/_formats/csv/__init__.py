"""What the formats that are CSV files share."""
