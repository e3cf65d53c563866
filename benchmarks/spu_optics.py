# /// script
# requires-python = "==3.11.*"
# dependencies = ["spu==0.9.5", "jax==0.4.34", "jaxlib==0.4.34", "numpy==1.26.4"]
# ///
"""The oblivious ordering of `outsourced-optics`, on SPU's two-party Cheetah. `optics.py` runs it.

It is spared three things that ours does: the upload, the secret shuffle (rows are shuffled in the
clear) and the cutting of labels. Compilation is not timed.
"""

import argparse
import json
import re
import tempfile
import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from spu import libspu
from spu.experimental import reveal
from spu.utils import frontend, simulation

jax.config.update("jax_enable_x64", True)
STRIDE = 20


def compute_core_distances(distances, rank, infinity):
    """Sort blocks of `rank` values, and then keep the lower half of each pair of blocks.

    On SPU this network is faster than `top_k`, and than the radix selection that ours uses.
    """
    padded = jnp.pad(distances, ((0, -len(distances) % rank), (0, 0)), constant_values=infinity)
    wires = sort_ascending(list(padded.reshape(rank, -1, len(distances))))
    while half := len(wires[0]) // 2:
        pairs = zip(wires, wires[::-1], strict=True)
        bitonic = [jnp.minimum(a[:half], b[half : 2 * half]) for a, b in pairs]
        pairs = zip(merge_descending(bitonic)[::-1], wires, strict=True)
        wires = [jnp.concatenate([merged, bye[2 * half :]]) for merged, bye in pairs]
    return wires[-1][0]


def sort_ascending(wires):
    if (half := len(wires) // 2) == 0:
        return wires
    return merge_descending(sort_ascending(wires[:half]) + sort_ascending(wires[half:])[::-1])[::-1]


def merge_descending(bitonic):
    """The bitonic merge of wires that rise and then fall."""
    if len(bitonic := list(bitonic)) == 1:
        return bitonic
    gap = 1 << (len(bitonic) - 1).bit_length() - 1
    for i in range(len(bitonic) - gap):
        high = jnp.maximum(bitonic[i], bitonic[i + gap])
        bitonic[i], bitonic[i + gap] = high, bitonic[i] + bitonic[i + gap] - high
    return merge_descending(bitonic[:gap]) + merge_descending(bitonic[gap:])


def compute_distance_matrix(points, infinity):
    """Each pair is capped once, and then mirrored."""
    n, norms = len(points), (points * points).sum(axis=1)
    squares = norms[:, None] + norms - 2 * points @ points.T
    pairs = jnp.minimum(jnp.concatenate([squares[i, i + 1 :] for i in range(n - 1)]), infinity)
    rows = jnp.split(pairs, np.cumsum(range(n - 1, 0, -1)))
    upper = jnp.stack([jnp.pad(row, (n - len(row), 0)) for row in rows])
    return upper + upper.T


def swap_entries(array, i, j):
    def set_entry(array, index, value):
        return jax.lax.dynamic_update_index_in_dim(array, value, index, -1)

    return set_entry(set_entry(array, i, array[..., j]), j, array[..., i])


def run_optics(points, row_ids, *, min_samples, infinity):
    """The positions in order, and their reachability and predecessor. Only the first is opened."""
    n, bits = len(points), (len(points) - 1).bit_length()
    distances = compute_distance_matrix(points, infinity)
    core = compute_core_distances(distances, min_samples, infinity)

    def visit_next_row(done, state, first):
        order, tags, results = state  # visited rows come first; those before `first` are left alone
        is_done = jnp.arange(first, n) < done
        keys = results[0, first:] * 4**bits + tags[first:] + is_done * 2**61
        row = reveal(keys.min() & 2**bits - 1)
        order, tags, results = (
            swap_entries(array, jnp.argmax(order == row), done) for array in state
        )
        candidate = jnp.maximum(distances[row][order[first:]], core[row])
        is_better = (candidate < results[0, first:]) & (jnp.arange(first, n) > done)
        candidates = jnp.stack([candidate, jnp.full(n - first, row)])
        rest = jnp.where(is_better, candidates, results[:, first:])
        return order, tags, jnp.concatenate([results[:, :first], rest], axis=1)

    results = jnp.stack([jnp.full(n, infinity), jnp.full(n, n)])
    state = jnp.arange(n), row_ids * 2**bits + jnp.arange(n), results
    for first in range(0, n - 1, STRIDE):  # a loop's shapes are fixed, so they shrink between loops
        last = min(first + STRIDE, n - 1)
        state = jax.lax.fori_loop(first, last, partial(visit_next_row, first=first), state)
    return state[0], state[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("points", help="an .npy file of integers")
    parser.add_argument("--eps-squared", type=int, required=True)
    parser.add_argument("--min-samples", type=int, required=True)
    parser.add_argument("--ot", choices=["Ferret", "Softspoken"], default="Softspoken")
    options = parser.parse_args()
    points = np.load(options.points).astype(np.int64)
    row_ids = np.random.default_rng().permutation(len(points))
    inputs, infinity = [points[row_ids], row_ids], options.eps_squared + 1

    def run_program(*inputs):
        return run_optics(*inputs, min_samples=options.min_samples, infinity=infinity)

    secret = [libspu.Visibility.VIS_SECRET] * 2
    executable, _ = frontend.compile(
        frontend.Kind.JAX,
        run_program,
        inputs,
        {},
        ["points", "numbers"],
        secret,
        lambda _: ["a", "b"],
    )
    config = libspu.RuntimeConfig()
    settings = {"protocol": "CHEETAH", "field": "FM64", "enable_pphlo_profile": True}
    settings["cheetah_2pc_config"] = {"ot_kind": f"YACL_{options.ot}"}
    assert config.ParseFromJsonString(json.dumps(settings))
    with tempfile.TemporaryDirectory() as directory:
        logging = libspu.logging.LogOptions()
        logging.enable_console_logger, logging.system_log_path = False, f"{directory}/log"
        libspu.logging.setup_logging(logging)
        start = time.perf_counter()
        order, (reach, _) = simulation.Simulator(2, config)(executable, *inputs)
        seconds = time.perf_counter() - start
        profile = Path(directory, "log").read_text()
    sent = re.search(r"total send bytes (\d+), recv bytes (\d+)", profile)
    result = {"seconds": seconds, "bytes": int(sent[1]) + int(sent[2])}
    print(json.dumps(result | {"ordering": row_ids[order].tolist(), "reach": reach.tolist()}))


if __name__ == "__main__":
    main()
