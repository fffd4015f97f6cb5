"""The subcommands, each with its purpose."""

SUBCOMMANDS = {
    "report": "what to look at first",
    "steps": "where each step's time went",
    "stragglers": "which rank the others wait for, and why",
    "show": "one row's histogram, and what its slow calls share",
    "diff": "compare two runs, or gate on a regression",
    "keys": "list what this input can be grouped and measured by",
    "calls": "write one row for each call",
    "metrics": "list the metrics of an analysis database",
    "publish": "put a profile in MongoDB",
    "unpublish": "remove it again",
}
