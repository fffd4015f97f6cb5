"""The nouns that all other packages share. Nothing here reads a file or knows a format."""
