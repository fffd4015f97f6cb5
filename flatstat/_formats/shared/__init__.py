"""What several formats need to turn their records into batches."""
