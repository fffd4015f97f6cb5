"""What to read and what to make of it: fields, filters, stages and accumulators. Nothing here knows a format."""
