"""Longest paths in a directed acyclic graph, for many weight functions at once."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeAlias, TypeVar

Key = TypeVar("Key", bound=Hashable)
# A persistent array of counters: a binary tree whose versions share their unchanged subtrees.
# A leaf is a counter, and 0 also stands for a subtree of zeros.
_Tree: TypeAlias = "int | tuple[_Tree, _Tree]"


def find_longest_paths(
    predecessors: Sequence[Sequence[int]], weights: Mapping[int, Sequence[tuple[Key, int]]]
) -> dict[Key, int]:
    """For each key, the largest sum of its weights along a path through the nodes.

    Nodes are in topological order. Each has a tree with every key's longest path up to it, since
    a dict for each node would take space quadratic in the number of keys.
    """
    last_nodes = {key: node for node, pairs in weights.items() for key, _ in pairs}
    # Keys are indexed in the order in which they expire, so merges can skip a prefix.
    indices = {
        key: index for index, key in enumerate(sorted(last_nodes, key=last_nodes.__getitem__))
    }
    size, expired_count = 1 << len(indices).bit_length(), 0
    successor_counts = Counter(earlier for nodes in predecessors for earlier in nodes)
    trees: dict[int, _Tree] = {}
    longest = dict.fromkeys(indices, 0)
    for node, earlier_nodes in enumerate(predecessors):
        tree = _merge_trees([trees[earlier] for earlier in earlier_nodes], size, expired_count)
        for earlier in earlier_nodes:
            successor_counts[earlier] -= 1
            if not successor_counts[earlier]:
                del trees[earlier]
        for key, weight in weights.get(node, ()):
            tree, length = _add_to_tree(tree, size, indices[key], weight)
            longest[key] = max(length, longest[key])
            expired_count += last_nodes[key] == node
        if successor_counts[node]:
            trees[node] = tree
    return longest


def _add_to_tree(tree: _Tree, size: int, index: int, amount: int) -> tuple[_Tree, int]:
    """Return a tree of `size` counters with `amount` added at `index`, and that counter's value."""
    if size == 1:
        assert isinstance(tree, int)
        return tree + amount, tree + amount
    left, right = (0, 0) if isinstance(tree, int) else tree
    if index < (half := size // 2):
        left, value = _add_to_tree(left, half, index, amount)
    else:
        right, value = _add_to_tree(right, half, index - half, amount)
    return (left, right), value


def _merge_trees(trees: Sequence[_Tree], size: int, start: int) -> _Tree:
    """Return the element-wise maximum. Counters below index `start` are left unspecified."""
    if len(trees) < 2:
        return trees[0] if trees else 0
    middle = len(trees) // 2
    first = _merge_trees(trees[:middle], size, start)
    return _merge_pair(first, _merge_trees(trees[middle:], size, start), size, start)


def _merge_pair(first: _Tree, second: _Tree, size: int, start: int) -> _Tree:
    if start >= size:
        return 0
    if first is second or not second:
        return first
    if not first:
        return second
    if isinstance(first, int):
        assert isinstance(second, int)
        return max(first, second)
    assert isinstance(second, tuple)
    half = size // 2
    left = _merge_pair(first[0], second[0], half, start)
    right = _merge_pair(first[1], second[1], half, start - half)
    # Reuse an equal operand, the same one in either order, so that later merges stop at it.
    for operand in (first, second) if id(first) < id(second) else (second, first):
        if operand == (left, right):
            return operand
    return left, right
