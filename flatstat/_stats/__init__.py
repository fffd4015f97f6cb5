"""Moments, sketches and comparison. They know numbers and no formats."""
