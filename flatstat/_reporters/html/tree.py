"""What the report's scripts are given of a call tree."""

import dataclasses

from flatstat._model.names import kernel_name, printable
from flatstat._model.profile import FlatProfile
from flatstat._model.tree import call_trees
from flatstat._reporters import pruning
from flatstat._reporters.html.view import Json, plain
from flatstat._reporters.terminal.shorten import shorten

_SHOWN, _LEAST_SHOWN = 48, 16  # nodes at first: of all trees, and of each
_NAME_WIDTH = 44


def of_trees(profile: FlatProfile, most_nodes: int | None = None) -> tuple[Json, FlatProfile]:
    """Each distinct name once, and the nodes, each before its children. A node refers to its name, parent and row.

    Of more than `most_nodes` the heaviest are kept. So the rows that they refer to are returned too.
    """
    trees, names, nodes, rows = call_trees(profile), dict[str, int](), list[Json](), list[int]()
    for tree in trees:
        is_titled = len(trees) > 1
        tree.root.name = tree.component or tree.unit
        shown = pruning.chosen(tree, max(_SHOWN // len(trees), _LEAST_SHOWN), pruning.wrappers(tree)) | {tree.root}
        listed = list(tree.root.walk()) if is_titled else tree.nodes()
        if most_nodes:  # a parent weighs at least as much as its child, and comes first among equals
            kept = {*sorted(listed, key=tree.share, reverse=True)[: most_nodes // len(trees)], *shown}
            listed = [node for node in listed if node in kept]
        positions = {}
        for node in listed:
            positions[node] = len(nodes)
            members = {
                "name": names.setdefault(node.name, len(names)),
                "parent": positions.get(node.parent) if node.parent else None,
                "row": node.index,
                "total": node.row["total"] if node.row and node.row is not profile.rows[node.index or 0] else None,
                "host": plain(node.host) or None,
                "device": plain(node.device) or None,
                "unit": None if node.row else printable(tree.unit),
                "shown": node in shown or None,
            }
            nodes.append({member: value for member, value in members.items() if value is not None})
        rows += (node.index for node in listed if node.index is not None)
    places = {row: place for place, row in enumerate(sorted(rows))}
    for members in nodes:
        if "row" in members:
            members["row"] = places[members["row"]]
    short = shorten(names, _NAME_WIDTH)
    content = {
        "names": [[printable(kernel_name(name)), short[name]] for name in names],
        "nodes": nodes,
        "leftOut": len(profile.rows) - len(rows),
    }
    return content, dataclasses.replace(
        profile, rows=[profile.rows[row] for row in places], details=[profile.details[row] for row in places]
    )
