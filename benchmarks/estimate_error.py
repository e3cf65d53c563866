"""How far `estimate` is from a real run at 20 times the largest size that it ran.

Usage: python benchmarks/estimate_error.py [CASE…]. Without a name, every case runs.
"""

import sys

from harness import print_table

import scenarios

EXTRAPOLATION_FACTOR = 20


async def run_halving_protocol(me, *, length: int):
    """A user's protocol, with numbers that widen as the vectors grow, and a tree of rounds."""
    (peer,) = me.peers
    modulus = length << 32
    values = [me.tape.below(modulus) for _ in range(length)]
    while len(values) > 1:
        await me.send(peer, "layer", values, mod=modulus)
        values = (await me.recv(peer, "layer"))[::2]


# The scenario, its size, the largest value of that to run, and other parameters.
CASES = {
    "outsourced": ("outsourced-kmeans", "n", 256, {}),
    "dealer": ("shared-kmeans-dealer", "n", 4096, {}),
    "ot": ("shared-kmeans", "n", 128, {}),
    "replicated": ("shared-kmeans", "n", 2048, {"scheme": "replicated"}),
    "k50": ("shared-kmeans-dealer", "n", 256, {"k": 50, "iterations": 2}),
    "patent": ("shared-kmeans-paper", "n", 4096, {}),
    "paper": ("outsourced-kmeans-paper", "n", 16, {"iterations": 1, "key_bits": 1024}),
    "optics": ("optics", "n", 32, {}),
    "yao": ("yao", "batch", 4096, {}),
    "own": ({"alice": run_halving_protocol, "bob": run_halving_protocol}, "length", 4096, {}),
}


def measure_row(case: str) -> list[str]:
    scenario, size, largest, params = CASES[case]
    params = {**params, size: EXTRAPOLATION_FACTOR * largest, "network": "wan"}
    estimate = scenarios.estimate(scenario, largest=largest, **params)
    real = scenarios.run(scenario, **params)
    # CPU time, since wall time also depends on what else the machine is doing.
    ratios = [
        estimate.bytes / real.bytes,
        estimate.parties["seconds"].sum() / real.parties["seconds"].sum(),
        estimate.network_seconds / real.network_seconds,
    ]
    sizes, rounds = (
        f"{size} = {EXTRAPOLATION_FACTOR * largest:,}",
        f"{estimate.rounds:,} / {real.rounds:,}",
    )
    errors = (f"{ratio - 1:+.1%}" for ratio in ratios)
    return [case, sizes, rounds, *errors, ", ".join(estimate.uncertainties)]


if __name__ == "__main__":
    headings = ["Case", "Size", "Rounds, estimated / real", "Bytes", "CPU time", "WAN time"]
    print_table([*headings, "Uncertain"], map(measure_row, sys.argv[1:] or CASES))
