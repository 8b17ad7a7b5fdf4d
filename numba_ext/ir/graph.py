"""Graph algorithms over `{node: successors}` mappings. None of them recurses."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

Node = TypeVar("Node", bound=Hashable)
Graph = Mapping[Node, Sequence[Node]]


def postorder(graph: Graph[Node], roots: Iterable[Node]) -> list[Node]:
    order: list[Node] = []
    seen: set[Node] = set()
    path: list[Node] = []
    branches: list[Iterator[Node]] = [iter(roots)]
    while branches:
        for node in branches[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                branches.append(iter(graph[node]))
                break
        else:
            branches.pop()
            if path:
                order.append(path.pop())
    return order


def reverse(graph: Graph[Node]) -> dict[Node, list[Node]]:
    predecessors: dict[Node, list[Node]] = {node: [] for node in graph}
    for node, successors in graph.items():
        for successor in successors:
            predecessors[successor].append(node)
    return predecessors


def reachable(
    graph: Graph[Node], roots: Iterable[Node], stop: Callable[[Node], bool] = lambda _: False
) -> set[Node]:
    """The nodes that `roots` lead to. A node that satisfies `stop` is included but not left."""
    seen = set(roots)
    frontier = list(seen)
    while frontier:
        if not stop(node := frontier.pop()):
            fresh = set(graph[node]) - seen
            seen |= fresh
            frontier += fresh
    return seen


def breadth_first(graph: Graph[Node], root: Node) -> list[Node]:
    order, seen = [root], {root}
    for node in order:
        order += [other for other in graph[node] if other not in seen]
        seen.update(graph[node])
    return order


def immediate_dominators(graph: Graph[Node], root: Node) -> dict[Node, Node]:
    """Each reachable node's immediate dominator, in reverse postorder; the root is its own.

    This is Georgiadis's Semi-NCA. The usual iteration takes quadratic time on a chain of checks.
    """
    number, parents, order = _depth_first(graph, root)
    nodes, sources = list(number), [list[int]() for _ in number]
    for node, source in number.items():
        for successor in graph[node]:
            sources[number[successor]].append(source)
    # For each node, its semidominator, and the least of those between it and one of its ancestors.
    semi, least, ancestors = list(range(len(nodes))), list(range(len(nodes))), parents.copy()
    for current in range(len(nodes) - 1, 0, -1):
        for source in sources[current]:
            path, top = [], source
            while ancestors[top] > current:
                path.append(top)
                top = ancestors[top]
            for below in reversed(path):
                least[below], ancestors[below] = min(least[below], least[top]), ancestors[top]
                top = below
            semi[current] = min(semi[current], least[source])
        least[current] = semi[current]
    for current in range(1, len(nodes)):
        while parents[current] > semi[current]:
            parents[current] = parents[parents[current]]
    return {node: nodes[parents[number[node]]] for node in reversed(order)}


def _depth_first(graph: Graph[Node], root: Node) -> tuple[dict[Node, int], list[int], list[Node]]:
    """The nodes numbered in preorder, the number of each one's parent, and the postorder."""
    number, parents, order = {root: 0}, [0], []
    path = [(root, iter(graph[root]))]
    while path:
        for node in path[-1][1]:
            if node not in number:
                number[node] = len(parents)
                parents.append(number[path[-1][0]])
                path.append((node, iter(graph[node])))
                break
        else:
            order.append(path.pop()[0])
    return number, parents, order


def immediate_post_dominators(graph: Graph[Node]) -> dict[Node, Node]:
    """The first node that every path from a node to an end passes, where there is one."""
    end: Any = object()
    paths: dict[Node, Sequence[Node]] = {node: ways or [end] for node, ways in graph.items()}
    paths[end] = []
    found = immediate_dominators(reverse(paths), end)
    return {node: after for node, after in found.items() if after is not end}


def dominator_tree(graph: Graph[Node], root: Node) -> dict[Node, list[Node]]:
    """The nodes that each node immediately dominates, in reverse postorder."""
    dominators = immediate_dominators(graph, root)
    children: dict[Node, list[Node]] = {node: [] for node in dominators}
    for node, parent in dominators.items():
        if node != root:
            children[parent].append(node)
    return children


def walk_tree(children: Graph[Node], root: Node) -> Iterator[tuple[Node, bool]]:
    """Yield `(node, True)` before a node's subtree and `(node, False)` after it."""
    stack = [(root, True)]
    while stack:
        node, entering = stack.pop()
        yield node, entering
        if entering:
            stack.append((node, False))
            stack += [(child, True) for child in reversed(children[node])]


def loops(graph: Graph[Node], root: Node) -> dict[Node, set[Node]]:
    """The nodes of each loop, by its header. An inner loop comes before the one around it."""
    sources, order = reverse(graph), postorder(graph, [root])
    height = {node: position for position, node in enumerate(order)}
    latches = {
        head: [node for node in sources[head] if height.get(node, len(order)) <= height[head]]
        for head in order
    }
    return {
        head: reachable(sources, latches[head], {head}.__contains__)
        for head in order
        if latches[head]
    }


def components(graph: Graph[Node]) -> list[list[Node]]:
    """The strongly connected components, each after all those that it points to."""
    assigned: set[Node] = set()
    found = []
    for node in reversed(postorder(reverse(graph), graph)):
        if node not in assigned:
            members = reachable(graph, [node], assigned.__contains__) - assigned
            assigned |= members
            found.append(list(members))
    return found
