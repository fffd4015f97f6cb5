"""Gives spans the categories and thread labels under which a format shows them."""


def labelled(spans, categories, thread, queue):
    """`categories` is by kind. `thread` and `queue` are templates, for the host and the devices, over the columns."""
    threads = [(queue if span["device"] else thread).format(**span) for span in spans.to_dict("records")]
    return spans.assign(category=spans["kind"].map(categories), thread=threads)


def numbered(texts):
    """An id for each distinct text, as the string table of a database gives it."""
    return {text: number for number, text in enumerate(dict.fromkeys(texts), 1)}


def extent(span):
    """The three numbers of a kernel's grid size."""
    return tuple(map(int, span.grid_size.strip("()").split(",")))
