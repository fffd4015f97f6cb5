"""A module or folder for each format that flatstat reads. `registry.py` lists them."""
