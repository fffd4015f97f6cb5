"""One module an output. Reporters see only finished results."""
