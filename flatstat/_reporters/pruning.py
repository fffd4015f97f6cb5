"""Cuts a call tree to what matters."""

from flatstat._model.names import STEP_ROWS
from flatstat._model.tree import CallTree, Node

_LEAST_SHARE = 0.005  # of the host or the device: what is less does not get a line of its own accord
_SLACK, _SLACK_OF_ALL = 0.05, 0.02  # a wrapper passes all but this, of its weight and of the tree's, on to one child


def wrappers(tree: CallTree) -> set[Node]:
    """The nodes inside a chain of calls that do little but call the next, as most of a Python stack's frames do."""

    def heir(node: Node) -> Node | None:
        if not node.parent or not node.children or node.is_group:
            return None
        child = max(node.children, key=tree.share)
        lost = Node("", host=node.host - child.host, device=node.device - child.device)
        is_slight = tree.share(lost) < min(_SLACK_OF_ALL, _SLACK * tree.share(node))
        return child if is_slight and not child.is_group else None

    heirs = {node: child for node in tree.nodes() if (child := heir(node))}
    # The first of a chain says what it is for, and the last where the time goes. So do a launch and its operator.
    launches = {node.parent for node in tree.nodes() if node.side == "device"}
    inner = {node for node in heirs.values() if node in heirs and node not in launches and heirs[node] not in launches}
    return {node for node in inner if node.name not in STEP_ROWS}


def chosen(tree: CallTree, limit: int, free: set[Node]) -> set[Node]:
    """About `limit` nodes, each with all above it. Those in `free` do not count.

    The largest branches give the outline. But they are all near the top, so the rest of the room goes to the paths that
    take the most time themselves, on the host and on the device in turn.
    """
    nodes = tree.nodes()
    if len(nodes) <= limit:
        return set(nodes)
    found: set[Node] = set()
    used = 0

    def take(candidates: list[Node], room: int) -> None:
        nonlocal used
        for node in candidates:
            new = [each for each in node.lineage() if each not in found]
            cost = sum(each not in free for each in new)
            if node not in free and (used + cost <= room or not found):
                found.update(new)
                used += cost

    branches = sorted((node for node in nodes if tree.share(node) >= _LEAST_SHARE), key=tree.share, reverse=True)
    hot = sorted((node for node in branches if tree.own_share(node) >= _LEAST_SHARE), key=tree.own_share, reverse=True)
    turns = {node: turn for side in ("device", "host") for turn, node in enumerate(n for n in hot if n.side == side)}
    take(branches[: limit // 4], limit // 4)
    take(sorted(turns, key=turns.__getitem__)[:limit], limit)
    take(branches[: 4 * limit], limit)
    # Where a few paths take all the time, some of the small ones show what else there is.
    take(tree.root.children[:limit], limit // 2)
    take([child for node in nodes if node in found for child in node.children[:3]][: 4 * limit], limit // 2)
    return found
