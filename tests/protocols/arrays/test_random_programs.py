"""Random programs: every scheme equals the plaintext evaluation, and that equals NumPy.

NumPy's answer is computed on exact integers and fractions, so it cannot overflow. A program may be
refused, but only for a range that does not fit.
"""

from fractions import Fraction

import numpy as np
import pytest

from protocols.arrays import SecretArray
from protocols.arrays.tracing import Overflow

SHAPE = (3, 3)


def is_secret(x):
    return isinstance(x, SecretArray)


def to_integers(flags):
    return flags.astype(int) if is_secret(flags) else flags.astype(int).astype(object)


def divide_or_zero(operation, x, y):
    if is_secret(y):
        return operation(x, y)
    return np.where(y == 0, 0, operation(x, np.where(y == 0, 1, y)))


def assign_row(x, y):
    result = x.copy()
    result[1] = y[0]
    result[:, 0] += y[2]
    return result


# Each maps two arrays of SHAPE to one. They are exact on integers.
OPERATIONS = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y[0],
    "multiply": lambda x, y: x * y,
    "broadcast product": lambda x, y: x[:, :1] * y[0],
    "square": lambda x, y: x**2,
    "affine": lambda x, y: 3 - x * np.array([-5, 0, 2]),
    "matmul": lambda x, y: x @ y.T,
    "public matmul": lambda x, y: np.arange(-4, 5).reshape(SHAPE) @ x,
    "selecting matmul": lambda x, y: (x < y) @ y + (x < y).sum(axis=1),
    "floor divide": lambda x, y: divide_or_zero(np.floor_divide, x, y),
    "remainder": lambda x, y: divide_or_zero(np.remainder, x, y),
    "public divide": lambda x, y: x // 7 + y // -3 - x // 4,
    "public remainder": lambda x, y: x % 10 + y % 16,
    "abs": lambda x, y: abs(x),
    "sign": lambda x, y: np.sign(x),
    "compare": lambda x, y: to_integers((x <= y) & (x != 0) | ~(y > 1) ^ (x == y.T)),
    "where": lambda x, y: np.where(x >= y.T, x, y),
    "minimum": lambda x, y: np.minimum(x, y),
    "maximum": lambda x, y: np.maximum(x, 2),
    "clip": lambda x, y: np.clip(x, -100, 1000),
    "secret clip": lambda x, y: np.clip(x, y, 50),
    "sum": lambda x, y: x.sum(axis=0) + y - y.sum(),
    "cumsum": lambda x, y: x.cumsum(axis=1),
    "extremes": lambda x, y: x.max(axis=0) - y.min(axis=1, keepdims=True),
    "arg extremes": lambda x, y: to_integers(x.argmin(axis=0) + y.argmax(axis=1)[:, None]),
    "any and all": lambda x, y: to_integers((x > 0).any(axis=0) ^ (y > 0).all(axis=1)[:, None]),
    "sort": lambda x, y: np.sort(x, axis=None).reshape(SHAPE),
    "argsort": lambda x, y: to_integers(np.argsort(x, axis=0, kind="stable")),
    "secret index": lambda x, y: x[y.argmax(axis=0) - 3],
    "join": lambda x, y: np.concatenate([x[:1], np.stack([y[2], x[:, 1]])]),
    "assign": assign_row,
}
SHIFTS = {"shift": lambda x, y: (x >> 3) + (y << 2) + (x >> 40)}
# Those that may round a fixed-point operand, with a bound on the error in units of 2^-precision.
ROUNDING_OPERATIONS = {
    "true divide": (lambda x, y: divide_or_zero(np.true_divide, x, y), lambda x: 1),
    "public true divide": (lambda x, y: x / 7, lambda x: 1),
    "mean": (lambda x, y: x.mean(axis=0), lambda x: 1),
    "median": (lambda x, y: np.median(x, axis=1), lambda x: 0),
    "var": (lambda x, y: x.var(axis=0), lambda x: 2 + 4 * np.abs(x).max()),
    "public float": (lambda x, y: x * 0.3 + 0.1, lambda x: 2 + np.abs(x).max()),
}


def draw_inputs(generator, draw_operand, fraction_bits, max_bits):
    operands = []
    for _ in range(2):
        magnitude = 1 << int(generator.choice([1, 4, 10, 20, 31, 45, 62]).clip(0, max_bits))
        ranges = [(-magnitude, magnitude - 1), (0, magnitude), (1, magnitude), (-magnitude, -1)]
        low, high = ranges[generator.integers(len(ranges))]
        operands.append(draw_operand(generator, low, high, fraction_bits, SHAPE))
    return operands


def draw_program(generator, operations, length):
    names = generator.choice(list(operations), length)
    steps = [(name, *generator.integers(2 + i, size=2)) for i, name in enumerate(names)]

    def run_steps(*arrays):
        arrays = list(arrays)
        for name, left, right in steps:
            arrays.append(operations[name](arrays[left], arrays[right]))
        return np.stack(arrays[2:]) if not is_secret(arrays[0]) else arrays[2:]

    return run_steps


def to_exact(values):
    convert = Fraction if values.dtype.kind == "f" else int
    return np.frompyfunc(convert, 1, 1)(values)


def evaluate_case(seed, draw_operand, run_plain, fraction_bits=0, length=3):
    """Return the program, its operands and its plaintext result, or None if it is refused."""
    generator = np.random.default_rng(seed)
    operands = draw_inputs(generator, draw_operand, fraction_bits, 20 if fraction_bits else 62)
    function = draw_program(generator, OPERATIONS | ({} if fraction_bits else SHIFTS), length)
    try:
        return function, operands, np.stack(run_plain(function, *operands))
    except Overflow:
        return None


def test_integer_programs_equal_numpy_or_are_refused(draw_operand, run_plain):
    cases = {seed: evaluate_case(seed, draw_operand, run_plain) for seed in range(1000)}
    for seed, case in cases.items():
        if case is not None:
            function, operands, actual = case
            expected = function(*(to_exact(values) for values, _ in operands))
            assert actual.tolist() == expected.tolist(), seed
    assert 500 < sum(case is not None for case in cases.values()) < 1000


@pytest.mark.parametrize("name", OPERATIONS)
def test_fixed_point_operation_is_exact_where_it_fits(name, draw_operand, run_plain):
    for seed in range(10):
        operands = draw_inputs(np.random.default_rng(seed), draw_operand, 8, 10)
        expected = OPERATIONS[name](*(to_exact(values) for values, _ in operands))
        assert run_plain(OPERATIONS[name], *operands).tolist() == expected.tolist(), seed


@pytest.mark.parametrize("fraction_bits", [0, 18])
@pytest.mark.parametrize("name", ROUNDING_OPERATIONS)
def test_rounding_operation_is_within_its_error(name, fraction_bits, draw_operand, run_plain):
    operation, bound_error = ROUNDING_OPERATIONS[name]
    for seed in range(40):
        max_bits = 10 if name == "var" else 20
        operands = draw_inputs(np.random.default_rng(seed), draw_operand, fraction_bits, max_bits)
        x, y = (values.astype(np.longdouble) for values, _ in operands)
        errors = np.abs(run_plain(operation, *operands) - operation(x, y))
        assert errors.max() <= bound_error(x) * 2.0**-18 * (1 + 2.0**-10), seed


@pytest.mark.parametrize(
    ("scheme", "count"),
    [("dealer", 60), ("replicated", 60), ("spdz2k", 20), ("dealer-3", 20), ("ot", 20), ("ot-3", 6)],
)
def test_scheme_equals_the_plaintext_evaluation(scheme, count, draw_operand, run_plain, run_shared):
    first_seed, checked_count = 1000 * len(scheme), 0
    for seed in range(first_seed, first_seed + count):
        fraction_bits = 18 if seed % 3 == 0 else 0
        if case := evaluate_case(seed, draw_operand, run_plain, fraction_bits):
            function, operands, expected = case
            outputs = run_shared(scheme, function, *operands).outputs
            assert np.array_equal(outputs["alice"], expected), seed
            assert np.array_equal(outputs["bob"], expected), seed
            checked_count += 1
    assert checked_count >= count // 3
