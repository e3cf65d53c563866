"""Time six secure array operations beside SPU and MPyC, at the same sizes, in one run."""

import json
import statistics
import sys
from pathlib import Path

import click
import numpy as np
from harness import measure_command, print_table

import scenarios
from protocols.arrays import Input, program

FRACTION_BITS = 18
SIZES = {
    "multiply": 4_000_000,
    "less": 1_000_000,
    "sort": 20_000,
    "matmul": 512,
    "divide": 100_000,
    "logistic": 16_384,
}
SMALL_SIZES = {
    "multiply": 100_000,
    "less": 20_000,
    "sort": 500,
    "matmul": 64,
    "divide": 2_000,
    "logistic": 512,
}
TOLERANCES = {"matmul": 2**-16, "divide": 2**-17, "logistic": 2**-10}
# Our parameters and number of holders, the peer's command, and the sizes.
MATCHES = {
    "replicated": ({"scheme": "replicated"}, 3, "spu_ops.py --protocol=aby3", SIZES),
    "dealer": ({"triples": "dealer"}, 2, "spu_ops.py --protocol=semi2k", SIZES),
    "2-ot": ({}, 2, "spu_ops.py --protocol=cheetah --ot=softspoken", SMALL_SIZES),
    "3-ot": ({}, 3, "mpyc_ops.py", SMALL_SIZES),
    "spdz2k": ({"scheme": "spdz2k"}, 3, "spu_ops.py --protocol=swift", SMALL_SIZES),
}


def train_logistic(features, others):
    labels, weights = others["labels"], others["weights"]
    step_size = 2.0 ** (2 - (len(features) - 1).bit_length())
    for _ in range(10):
        residuals = np.clip(features @ weights / 4 + 0.5, 0, 1) - labels
        weights = weights - step_size * (features.T @ residuals)
    return weights


def define_operation(operation, size):
    """Return the function, and an (Input, values) for each of its two arguments."""
    generator = np.random.default_rng(1)

    def draw_integers(bits, count):
        spec = Input(-(2**bits), 2**bits - 1)
        return spec, generator.integers(spec.low, spec.high, count, endpoint=True)

    def draw_fractions(low, high, *shape):
        units = generator.integers(low * 2**FRACTION_BITS, high * 2**FRACTION_BITS, shape)
        spec = Input(low, high - 2**-FRACTION_BITS, FRACTION_BITS)
        return spec, np.ldexp(units, -FRACTION_BITS)

    if operation == "multiply":
        return np.multiply, draw_integers(31, size), draw_integers(31, size)
    if operation == "less":
        return np.less, draw_integers(62, size), draw_integers(62, size)
    if operation == "sort":
        halves = draw_integers(62, size // 2), draw_integers(62, size // 2)
        return lambda x, y: np.sort(np.concatenate([x, y])), *halves
    if operation == "matmul":
        return np.matmul, draw_fractions(-1, 1, size, size), draw_fractions(-1, 1, size, size)
    if operation == "divide":
        return np.divide, draw_fractions(-256, 256, size), draw_fractions(1, 256, size)
    features, (weight_spec, weights) = (
        draw_fractions(-1, 1, size, 30),
        draw_fractions(-1 / 8, 1 / 8, 30),
    )
    labels = features[1] @ generator.uniform(-1, 1, 30) + generator.uniform(-1, 1, size) > 0
    specs = {"labels": Input(0, 1), "weights": weight_spec}
    return train_logistic, features, (specs, {"labels": labels.astype(int), "weights": weights})


def run_operation(match, operation, size):
    """Run one operation in this process, and check its result against NumPy."""
    parameters, holder_count, _, _ = MATCHES[match]
    function, (alice_spec, alice), (bob_spec, bob) = define_operation(operation, size)
    receiver = "alice" if holder_count == 2 else "carol"
    decorate = program(receiver, alice=alice_spec, bob=bob_spec)
    protocol = decorate(lambda alice, bob: function(alice, bob))
    result = scenarios.run(protocol, inputs={"alice": alice, "bob": bob}, **parameters)
    actual, expected = result.output[receiver], function(alice, bob)
    if operation in TOLERANCES:
        assert np.abs(actual - expected).max() <= TOLERANCES[operation]
    else:
        assert np.array_equal(actual, expected)
    return {"total_seconds": result.seconds, "bytes": result.bytes, "rounds": result.rounds}


def measure_fastest(command, repeat_count):
    documents = (measure_command(command).document for _ in range(repeat_count))
    return min(documents, key=lambda document: document["total_seconds"])


def compare_match(match, operations, peers, repeat_count):
    _, _, peer_command, sizes = MATCHES[match]
    (script, *options), ratios = peer_command.split(), []
    for operation in operations:
        size = sizes[operation]
        command = [sys.executable, "-m", "uv", "run", peers / script, *options]
        command += [f"--op={operation}", f"--n={size}"]
        if operation == "sort" and match in ("replicated", "dealer"):
            command.append("--sort-method=quick")
        theirs = measure_fastest(command, repeat_count)
        ours = measure_fastest(
            [sys.executable, __file__, match, "--alone", operation], repeat_count
        )
        ratios.append(theirs["total_seconds"] / ours["total_seconds"])
        costs = [
            (f"{run['total_seconds']:.2f} s", f"{run['bytes'] / 1e6:,.1f} MB")
            for run in (ours, theirs)
        ]
        yield [
            *(match, f"{operation}, {size:,}", *costs[0], f"{ours['rounds']:,}"),
            *(theirs["peer"], *costs[1], f"{ratios[-1]:.1f}"),
        ]
    yield [match, "geometric mean", *[""] * 6, f"{statistics.geometric_mean(ratios):.1f}"]


@click.command(help=__doc__)
@click.argument("matches", nargs=-1, type=click.Choice(list(MATCHES)))
@click.option("--only", multiple=True, type=click.Choice(list(SIZES)), help="Run just these.")
@click.option("--alone", type=click.Choice(list(SIZES)), help="Run this with no peer; print JSON.")
@click.option("--peers", default="../shared/peers", type=click.Path(path_type=Path))
@click.option("--repeats", default=3, type=click.IntRange(1), help="The best of so many is shown.")
def main(matches, only, alone, peers, repeats):
    matches = matches or ("replicated", "dealer")
    if alone:
        print(json.dumps(run_operation(matches[0], alone, MATCHES[matches[0]][3][alone])))
        return
    headings = ["Ours", "Operation, n", "Time", "Bytes", "Rounds"]
    headings += ["Peer", "Its time", "Its bytes", "Times as fast"]
    rows = (row for match in matches for row in compare_match(match, only or SIZES, peers, repeats))
    print_table(headings, rows)


if __name__ == "__main__":
    main()
