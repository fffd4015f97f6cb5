"""From finished profiles to their comparison: pairs the rows, measures each change, and applies the gates."""
