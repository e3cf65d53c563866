"""Secret arrays inside a role: share inputs, await evaluation, and reveal results."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from actors import Misuse, Party
from actors.errors import BadMessage, format_suggestion
from protocols.arrays.fixed_point import decode_values, round_to_float
from protocols.arrays.inputs import Input
from protocols.arrays.linear import make_constant
from protocols.arrays.scheduling import evaluate_shared
from protocols.arrays.secret_array import SecretArray
from protocols.arrays.tracing import Node, check_fits
from protocols.sharing.schemes import BOOLEAN, Scheme, Shared
from protocols.sharing.schemes.interface import OptimizationGoal
from protocols.sharing.schemes.registry import get_scheme_class
from protocols.sharing.schemes.shared_array import MAX_RING_BITS, Array, Shape, to_signed, to_words
from protocols.sharing.setup import DEALER

Receivers = str | Collection[str] | None
AdjustOutput = Callable[[Node, Shared], Shared]


def make_input_node(owner: str, values: Array | None, shape: Shape, spec: Input) -> Node:
    """Return the node of `owner`'s encoded `values`, which are None at every other party."""

    async def share_values(me: Party, scheme: Scheme, bits: int) -> Shared:
        words = to_words(values) if values is not None and me.name == owner else None
        share = await scheme.share_input(me, owner, words, shape, bits)
        return await scheme.enforce_bounds(me, share, interval.low, interval.high)

    interval = spec.interval
    if 0 in shape:
        return make_constant(np.zeros(shape, np.int64))
    return Node((), shape, interval, False, lambda: np.asarray(values), share_values)


class Session:
    """One party's secret arrays on one scheme. All parties make the same calls in the same order.

    Operators only build a graph. `evaluate` and `reveal` run the part of it that they need.
    """

    def __init__(self, scheme: Scheme, optimize: OptimizationGoal = "auto") -> None:
        self.scheme, scheme.optimize = scheme, optimize

    @classmethod
    async def connect(
        cls,
        me: Party,
        scheme: str | type[Scheme] = "additive",
        parties: Sequence[str] | None = None,
        optimize: OptimizationGoal = "auto",
    ) -> "Session":
        """Set up `scheme` among `parties`, by default all. One named "dealer" deals."""
        parties = me.parties if parties is None else parties
        scheme_class = get_scheme_class(scheme, "dealer" if DEALER in parties else "ot")
        holders = [name for name in parties if name != DEALER]
        if missing := [name for name in scheme_class.list_parties(holders) if name not in parties]:
            raise Misuse(f"{scheme_class.__name__} needs a further party, such as {missing[0]!r}")
        return cls(await scheme_class.connect(me, parties), optimize)

    async def share(
        self, me: Party, owner: str, values: Any, shape: Shape, spec: Input
    ) -> SecretArray:
        """Share `owner`'s `values`, of the public `shape` and bounds `spec`. Others pass None."""
        self._list_receivers(owner)
        encoded = spec.encode_values(values, "the input") if me.name == owner else None
        if encoded is not None and encoded.shape != tuple(shape):
            raise Misuse(f"the input has shape {encoded.shape}, but {shape} was stated")
        x = spec.wrap_node(make_input_node(owner, encoded, tuple(shape), spec))
        await self.evaluate(me, x)
        return x

    async def share_cells(
        self,
        me: Party,
        names: Sequence[str],
        owners: Array,
        table: Array | None,
        spec: Input,
        highs: Array | None = None,
    ) -> SecretArray:
        """Share an encoded table in which `names[owners[i, j]]` holds cell (i, j).

        `table` has this party's own cells and zeros elsewhere, or is None if it has no cell.
        `highs` are upper bounds below `spec`'s, which broadcast to the table.
        """
        words = None if table is None else to_words(table)
        share = await self.scheme.share_cells(me, names, owners, words, MAX_RING_BITS)
        high = spec.interval.high if highs is None else highs
        share = await self.scheme.enforce_bounds(me, share, spec.interval.low, high)
        return self.wrap_share(share, spec)

    def wrap_share(self, share: Shared, spec: Input) -> SecretArray:
        """Return the array of an existing 64-bit `share`, whose secret lies within `spec`."""
        return spec.wrap_node(Node((), share.shape, spec.interval, False, np.asarray, share=share))

    async def evaluate(self, me: Party, *arrays: SecretArray, bits: int = MAX_RING_BITS) -> None:
        """Compute `arrays` now, and keep their shares, so that later steps start from those.

        A ring of fewer `bits` is cheaper to compute in. It is widened to what an array's bounds
        need, and a later step that needs more pays about one comparison for each entry.
        """
        nodes = [x.node for x in arrays if x.node.constant is None]
        required_bits = {node: _get_stored_bits(node, bits) for node in nodes}
        for node, share in (await evaluate_shared(me, self.scheme, required_bits)).items():
            check_fits(node)
            _store_share(node, share)

    async def prepare_multipliers(self, me: Party, *arrays: SecretArray) -> None:
        """As `evaluate`, for small factors whose products are to start without an extra round."""

        async def prepare_node(me: Party, node: Node) -> None:
            if node.share is not None and not node.is_boolean:
                prepared = await self.scheme.prepare_multiplier(me, node.share)
                node.share = replace(node.share, local=prepared.local)

        await self.evaluate(me, *arrays)
        await me.stream(prepare_node, dict.fromkeys(x.node for x in arrays), window=len(arrays))

    async def reveal(self, me: Party, result: Any, to: Receivers = None) -> Any:
        """Return the value of `result` to the holders `to`, by default all, and None to others.

        `result` is a secret array, or a tuple, list or dict of them.
        """
        (value,) = await self.reveal_each(me, [(result, to)])
        return value

    async def reveal_publicly(self, me: Party, x: SecretArray) -> Any:
        """Return the value of `x` to every party, even a dealer, so that all can branch on it."""
        x, holders, dealers = round_to_float(x), self.scheme.holders, self.scheme.dealers
        values = np.asarray(await self.reveal(me, SecretArray(x.node)))
        if me.name == holders[0]:
            await me.broadcast(
                "opened value", values if x.is_boolean else to_words(values), to=dealers
            )
        elif me.name in dealers:
            values = await me.recv(holders[0], "opened value")
            if not isinstance(values, np.ndarray) or values.shape != x.shape:
                raise BadMessage(f"{holders[0]} sent an opened value of the wrong shape")
            values = values.astype(np.bool_ if x.is_boolean else np.int64)
        await self.scheme.confirm_public(me, values.tobytes())
        return decode_values(x, values)

    async def reveal_each(
        self,
        me: Party,
        requests: Sequence[tuple[Any, Receivers]],
        adjust_output: AdjustOutput = lambda _, share: share,
    ) -> list[Any]:
        """As `reveal` for each (result, to) of `requests`, in one evaluation.

        `adjust_output` lets a simulator change each share before it is opened.
        """
        receivers: dict[Node, set[str]] = {}
        for result, to in requests:
            for x in list_secrets(result):
                receivers.setdefault(x.node, set()).update(self._list_receivers(to))
        shares = await evaluate_shared(
            me, self.scheme, {node: _get_output_bits(node) for node in receivers}
        )

        async def open_node(node: Node, me: Party) -> Array | None:
            share, low = adjust_output(node, shares[node]), node.interval.low
            opened = await self.scheme.reveal(me, share, receivers[node])
            if opened is None or node.is_boolean:
                return opened
            if low < 0:
                return to_signed(opened, share.bits)
            return np.asarray(opened & np.uint64((1 << share.bits) - 1)).view(np.int64)

        with me.span("output"):
            await self.scheme.finalize(me)
            opened = await me.parallel(*(functools.partial(open_node, node) for node in receivers))
            await self.scheme.finalize(me)
        values = dict(zip(receivers, opened, strict=True))
        return [
            decode_result(result, values) if me.name in self._list_receivers(to) else None
            for result, to in requests
        ]

    def _list_receivers(self, to: Receivers) -> Collection[str]:
        holders = self.scheme.holders
        names = holders if to is None else [to] if isinstance(to, str) else to
        if unknown := [name for name in names if name not in holders]:
            raise Misuse(
                f"there is no holder {unknown[0]!r}. {format_suggestion(str(unknown[0]), holders)}"
            )
        return names


def _get_stored_bits(node: Node, bits: int) -> int:
    """Return a ring of at least `bits` bits from which `_store_share` can widen `node`."""
    if node.is_boolean:
        return BOOLEAN
    range_bits = (node.interval.high - node.interval.low).bit_length()
    return min(max(bits, range_bits + 1), MAX_RING_BITS)


def _store_share(node: Node, share: Shared) -> None:
    """Make `node` a leaf with `share`. If a wider ring is required, it is computed from `share`."""
    low = node.interval.low

    async def widen_share(me: Party, scheme: Scheme, bits: int) -> Shared:
        kernel = functools.partial(scheme.shift_right, shift=0, bits=bits)
        return await scheme.stream_elements(me, kernel, share - low) + low

    node.share, node.operands = share, ()
    node.compute_shared, node.get_operand_bits = widen_share, None


def _get_output_bits(node: Node) -> int:
    check_fits(node)
    if node.is_boolean:
        return BOOLEAN
    return (
        node.interval.signed_bits
        if node.interval.low < 0
        else max(1, node.interval.high.bit_length())
    )


def map_secrets(function: Callable[[SecretArray], Any], result: Any) -> Any:
    """Apply `function` to each output array in the nested tuples, lists and dicts of `result`."""
    if isinstance(result, Mapping):
        return {key: map_secrets(function, item) for key, item in result.items()}
    if isinstance(result, tuple | list):
        items = [map_secrets(function, item) for item in result]
        return tuple(items) if isinstance(result, tuple) else items
    return function(round_to_float(result)) if isinstance(result, SecretArray) else result


def list_secrets(result: Any) -> list[SecretArray]:
    secrets: list[SecretArray] = []
    map_secrets(secrets.append, result)
    return secrets


def decode_result(result: Any, values: Mapping[Node, Any]) -> Any:
    """Return `result` with each secret array replaced by its node's entry in `values`."""
    return map_secrets(lambda x: decode_values(x, np.asarray(values[x.node])), result)
