"""`program`: turn a NumPy function into a protocol, with its ideal functionality and simulator."""

import copy
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from actors import Abort, BadInput, InputArrays, Instance, Knowledge, Misuse, Party, Protocol, Tape
from actors.errors import JointBadInput
from actors.runtime.keyword_binding import NamedValues, get_signature
from protocols.arrays.assumptions import describe_assumptions
from protocols.arrays.inputs import Input
from protocols.arrays.reference import evaluate_plain
from protocols.arrays.session import Session, decode_result, list_secrets, make_input_node
from protocols.arrays.tracing import Node, check_fits, format_source, sort_topologically
from protocols.sharing.schemes import Scheme, Shared
from protocols.sharing.schemes.registry import SchemeChoice, get_scheme_class
from protocols.sharing.schemes.shared_array import Array, Shape, to_words
from protocols.sharing.setup import TripleSource

InputSpec = Input | Mapping[str, Input]
InputKey = tuple[str, str | None]  # a party, and the array's name if the party has several
MAX_AXIS_COUNT = 12
MAX_INPUT_SIZE = 1 << 28  # entries of one array


def program(
    reveal_to: str | Sequence[str] | None = None, **inputs: InputSpec
) -> Callable[[Callable[..., Any]], Protocol]:
    """Return a decorator that makes a `Protocol` of a NumPy function.

    Each keyword names a party and gives its `Input`, or a dict of them. The function takes one
    positional argument for each party, and its keyword-only arguments are public parameters. The
    result goes to `reveal_to`, by default every party in `inputs`.
    """
    if callable(reveal_to) or not inputs:
        raise Misuse("name the parties, as in @program(alice=Input(0, 99), bob=Input(0, 99))")
    receivers = [reveal_to] if isinstance(reveal_to, str) else reveal_to or list(inputs)
    return lambda function: ArrayProgram(function, inputs, tuple(receivers)).create_protocol()


@dataclass(frozen=True, eq=False)
class ArrayProgram:
    function: Callable[..., Any]
    specs: Mapping[str, InputSpec]
    receivers: tuple[str, ...]

    def __post_init__(self) -> None:
        names = get_signature(self.function).positional
        if sorted(names) != sorted(self.specs):
            raise Misuse(
                f"{self.function.__name__} takes ({', '.join(names)}), but @program names "
                f"{', '.join(self.specs)}. Put public parameters after a `*`"
            )
        if not all(isinstance(spec, Input) for spec in self.flat_specs.values()):
            raise Misuse("@program takes an Input for each party, or a dict of Inputs")
        if reserved := get_signature(self.function).keywords.keys() & {
            "scheme",
            "triples",
            "inputs",
        }:
            raise Misuse(f"the parameter name {min(reserved)!r} is reserved. Rename it")

    @property
    def flat_specs(self) -> dict[InputKey, Input]:
        return {
            (party, name): item
            for party, spec in self.specs.items()
            for name, item in (spec.items() if isinstance(spec, Mapping) else [(None, spec)])
        }

    def create_protocol(self) -> Protocol:
        def plan_instance(
            *, scheme: SchemeChoice = "additive", triples: TripleSource = "ot", **arguments: Any
        ) -> Instance:
            scheme_class = get_scheme_class(scheme, triples)
            parties = scheme_class.list_parties([*dict.fromkeys([*self.specs, *self.receivers])])
            public = {"scheme_class": scheme_class, "arguments": arguments}
            unused_params = () if scheme == "additive" else ("triples",)
            return Instance(dict.fromkeys(parties), public, unused_params=unused_params)

        own_parameters = list(inspect.signature(plan_instance).parameters.values())[:-1]
        parameters = [*own_parameters, *get_signature(self.function).keywords.values()]
        plan_instance.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        plan_instance.__annotations__ |= typing.get_type_hints(self.function, include_extras=True)
        array_names = {
            party: tuple(spec) if isinstance(spec, Mapping) else ()
            for party, spec in self.specs.items()
        }
        return Protocol(
            self.run_party,
            name=self.function.__name__,
            ideal=self.compute_ideal,
            plan=plan_instance,
            input_arrays=InputArrays(array_names, self.assign_inputs),
            public=[parameter.name for parameter in parameters],
            domain=self.create_domains,
            simulator=self.simulate_party,
        )

    def assign_inputs(self, instance: Instance, inputs: NamedValues) -> Instance:
        """Check the `inputs` that are known here. If all are, check the program's ranges too."""
        values = self._encode_inputs(inputs)
        arrays = self._nest_by_party(
            {key: self._select_array(inputs, key) for key in self.flat_specs if key in values}
        )
        instance = replace(instance, inputs={**instance.inputs, **arrays})
        if inputs.keys() != self.specs.keys():  # tracing needs the other parties' shapes
            return replace(instance, notes=tuple(describe_assumptions(self.function)))
        shapes = {key: array.shape for key, array in values.items()}
        result = self._trace_function(values, shapes, instance.public["arguments"])
        outputs = [x.node for x in list_secrets(result)]
        nodes = sort_topologically(outputs)
        if any(node.check_plain for node in nodes):
            evaluate_plain(outputs, Tape())  # raises `BadInput` for a violated assumption
        notes = (
            f"Assumed at {format_source(node.source)}: values lie in {list(node.assumption)}."
            for node in nodes
            if node.assumption
        )
        return replace(
            instance,
            public={**instance.public, "shapes": shapes},
            notes=tuple(dict.fromkeys(notes)),
            is_deterministic=not any(node.is_random for node in nodes),
        )

    async def run_party(
        self, me: Party, own: Any, *, scheme_class: type[Scheme], arguments: NamedValues
    ) -> Any:
        values = self._encode_inputs({me.name: own} if me.name in self.specs else {})
        session, result = await self._start_session(me, values, scheme_class, arguments)
        return await session.reveal(me, result, self.receivers)

    def compute_ideal(
        self, inputs: NamedValues, *, arguments: NamedValues, tape: Tape
    ) -> dict[str, Any]:
        values = self._encode_inputs({party: inputs[party] for party in self.specs})
        result = self._trace_function(
            values, {key: array.shape for key, array in values.items()}, arguments
        )
        outputs = [x.node for x in list_secrets(result)]
        plain = dict(zip(outputs, evaluate_plain(outputs, tape), strict=True))
        return dict.fromkeys(self.receivers, decode_result(result, plain))

    async def simulate_party(
        self,
        me: Party,
        known: Knowledge,
        *,
        scheme_class: type[Scheme],
        arguments: NamedValues,
        shapes: Mapping[InputKey, Shape],
    ) -> None:
        """Run on fixed inputs, then shift each output to the one that the coalition must get."""
        values = {
            key: np.full(shapes[key], spec.interval.low) for key, spec in self.flat_specs.items()
        }
        values |= self._encode_inputs({p: x for p, x in known.inputs.items() if p in self.specs})
        session, result = await self._start_session(me, values, scheme_class, arguments)
        offsets: dict[Node, Array] = {}
        if corrupt_receivers := [party for party in known.outputs if party in self.receivers]:
            offsets = _find_offsets(result, known.outputs[corrupt_receivers[0]])

        def add_offset(node: Node, share: Shared) -> Shared:
            if node not in offsets:
                return share
            return session.scheme.add_hidden_offset(share, offsets[node], list(known.outputs))

        await session.reveal_each(me, [(result, self.receivers)], add_offset)

    def create_domains(
        self, *, shapes: Mapping[InputKey, Shape]
    ) -> dict[str, Callable[[Tape], Any]]:
        """Return a function for each party that draws its input, often at the bounds."""

        def create_domain(party: str) -> Callable[[Tape], Any]:
            keys = [key for key in self.flat_specs if key[0] == party]
            return lambda tape: self._nest_by_party(
                {key: _draw_values(tape, self.flat_specs[key], shapes[key]) for key in keys}
            )[party]

        return {party: create_domain(party) for party in self.specs}

    async def _start_session(
        self,
        me: Party,
        values: Mapping[InputKey, Array],
        scheme: type[Scheme],
        arguments: NamedValues,
    ) -> tuple[Session, Any]:
        """Set the scheme up while the parties announce their shapes, then trace the function."""
        connected, shapes = await me.parallel(
            lambda me: scheme.connect(me, me.parties), lambda me: self._exchange_shapes(me, values)
        )
        await connected.confirm_public(me, repr([shapes[key] for key in self.flat_specs]).encode())
        try:
            return Session(connected), self._trace_function(values, shapes, arguments)
        except BadInput as error:
            raise JointBadInput(str(error)) from None

    async def _exchange_shapes(
        self, me: Party, values: Mapping[InputKey, Array]
    ) -> dict[InputKey, Shape]:
        shapes = {key: values[key].shape for key in self.flat_specs if key[0] == me.name}
        with me.span("shapes", phase="setup"):
            for shape in shapes.values():
                await me.broadcast("shape", np.array(shape, np.uint32))
            for key in self.flat_specs:
                if key not in shapes:
                    shapes[key] = _check_shape(await me.recv(key[0], "shape"), key[0])
        return shapes

    def _encode_inputs(self, inputs: NamedValues) -> dict[InputKey, Array]:
        encoded = {}
        for party, given in inputs.items():
            spec = self.specs[party]
            if isinstance(spec, Mapping) and (
                not hasattr(given, "keys") or {*given.keys()} != {*spec}
            ):
                raise BadInput(f"inputs.{party} must be a table with the keys {', '.join(spec)}.")
        for (party, name), item in self.flat_specs.items():
            if party in inputs:
                label = f"inputs.{party}" if name is None else f"inputs.{party}.{name}"
                given = self._select_array(inputs, (party, name))
                encoded[party, name] = item.encode_values(given, label)
                if encoded[party, name].size > MAX_INPUT_SIZE:
                    raise BadInput(f"{label} has more than {MAX_INPUT_SIZE:,} entries.")
        return encoded

    def _select_array(self, inputs: NamedValues, key: InputKey) -> Any:
        """Return a pandas object's values without its index, and any other value unchanged."""
        party, name = key
        given = inputs[party] if name is None else inputs[party][name]
        return given.to_numpy() if hasattr(given, "to_numpy") else given

    def _nest_by_party(self, flat: Mapping[InputKey, Any]) -> dict[str, Any]:
        nested: dict[str, Any] = {}
        for (party, name), value in flat.items():
            nested[party] = value if name is None else {**nested.get(party, {}), name: value}
        return nested

    def _trace_function(
        self,
        values: Mapping[InputKey, Array],
        shapes: Mapping[InputKey, Shape],
        arguments: NamedValues,
    ) -> Any:
        """Call the function on secret arrays, whose nodes hold those `values` that are known."""
        arrays = {
            key: spec.wrap_node(make_input_node(key[0], values.get(key), shapes[key], spec))
            for key, spec in self.flat_specs.items()
        }
        nested, names = self._nest_by_party(arrays), get_signature(self.function).positional
        result = self.function(*(nested[name] for name in names), **copy.deepcopy(arguments))
        for x in list_secrets(result):
            check_fits(x.node)
        return result


def _check_shape(announced: Any, sender: str) -> Shape:
    is_shape = isinstance(announced, np.ndarray) and (announced.ndim, announced.dtype) == (
        1,
        np.uint32,
    )
    if (
        not is_shape
        or len(announced) > MAX_AXIS_COUNT
        or np.maximum(announced, 1).prod(dtype=float) > MAX_INPUT_SIZE
    ):
        raise Abort(f"{sender} announces an array whose shape is malformed or too large")
    return tuple(announced.tolist())


def _find_offsets(result: Any, expected: Any) -> dict[Node, Array]:
    """Return what to add to each output node so that `result` decodes to `expected`."""
    secrets = list_secrets(result)
    outputs = [x.node for x in secrets]
    plain = evaluate_plain(outputs, Tape(), checks_assumptions=False)
    offsets = {}
    for x, values, target in zip(secrets, plain, _list_leaves(result, expected), strict=True):
        if x.is_boolean:
            offsets[x.node] = np.asarray(values ^ target)
        else:
            units = np.ldexp(target, x.fraction_bits) if x.precision else target
            offsets[x.node] = to_words(np.subtract(np.asarray(units).astype(np.int64), values))
    return offsets


def _list_leaves(result: Any, values: Any) -> list[Any]:
    """Return the parts of `values` that stand where `result` has a secret array."""
    if isinstance(result, Mapping):
        return [leaf for key in result for leaf in _list_leaves(result[key], values[key])]
    if isinstance(result, tuple | list):
        pairs = zip(result, values, strict=True)
        return [leaf for item, value in pairs for leaf in _list_leaves(item, value)]
    return [values] if list_secrets(result) else []


def _draw_values(tape: Tape, spec: Input, shape: Shape) -> Any:
    low, high = (
        -int(-spec.low * 2**spec.fraction_bits // 1),
        int(spec.high * 2**spec.fraction_bits // 1),
    )
    draws = ([low, high, low + tape.below(high - low + 1)] for _ in np.ndindex(shape))
    units = np.array([choices[min(tape.below(6), 2)] for choices in draws], np.int64)
    return (np.ldexp(units, -spec.fraction_bits) if spec.fraction_bits else units).reshape(shape)
