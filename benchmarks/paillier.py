"""Time batches of Paillier-2048 beside sf-heu, in one run. Each figure is the best of three."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click
from harness import measure_best_seconds, measure_command, print_table

from actors import Tape
from protocols.crypto.paillier import PrivateKey


def iter_rows(peers: Path, count: int) -> Iterator[list[str]]:
    command = [sys.executable, "-m", "uv", "run", peers / "paillier_ops.py", "--count", count]
    theirs = measure_command([*command, "--peer=heu-zpaillier"]).document
    tape, cores = Tape(), sorted(os.sched_getaffinity(0))
    key, values = PrivateKey.generate(tape), [tape.bits(32) for _ in range(count)]
    ciphertexts = key.public.encrypt_fast(values, tape)
    assert key.decrypt(ciphertexts).tolist() == values
    for name, job, peer in [
        ("encrypt, fixed base", lambda: key.public.encrypt_fast(values, tape), "encrypt_us"),
        ("decrypt", lambda: key.decrypt(ciphertexts), "decrypt_us"),
    ]:
        row = [name, f"{theirs[peer]:,.0f} µs"]
        for used in (1, 2):
            os.sched_setaffinity(0, cores[:used])
            ours = measure_best_seconds(job) / count * 1e6
            row.append(f"{ours:,.0f} µs ({theirs[peer] / ours:.2f}×)")
        yield row


@click.command(help=__doc__)
@click.option("--peers", default="../shared/peers", type=click.Path(exists=True, path_type=Path))
@click.option("--count", default=2000, type=click.IntRange(2), help="The size of a batch.")
def main(peers: Path, count: int) -> None:
    print_table(
        ["", "sf-heu, one core", "Ours, one core", "Ours, two cores"], iter_rows(peers, count)
    )


if __name__ == "__main__":
    main()
