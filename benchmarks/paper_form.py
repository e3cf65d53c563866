"""Time one iteration of both forms of outsourced k-means beside the paper's steps on plain phe.

The baseline does the Paillier operations that the paper form does, one phe call each, on one core.
It sends nothing, and takes its argmins and quotients in the clear, where we garble circuits.
"""

import secrets
import time

import click
import numpy as np
import phe
from harness import print_table

import scenarios


class Baseline:
    def __init__(self) -> None:
        self.public, self.private = phe.generate_paillier_keypair(n_length=2048)
        self.n = self.public.n

    def encrypt_value(self, value: int) -> phe.EncryptedNumber:
        return phe.EncryptedNumber(self.public, self.public.raw_encrypt(value % self.n))

    def decrypt_value(self, number: phe.EncryptedNumber) -> int:
        return self.private.raw_decrypt(number.ciphertext(be_secure=False))

    def encode_value(self, value: int) -> phe.EncodedNumber:
        return phe.EncodedNumber(self.public, value % self.n, 0)

    def run_mult(self, x: phe.EncryptedNumber, y: phe.EncryptedNumber) -> phe.EncryptedNumber:
        rx, ry = secrets.randbelow(self.n), secrets.randbelow(self.n)
        h = self.encrypt_value(
            self.decrypt_value(x + self.encrypt_value(rx))
            * self.decrypt_value(y + self.encrypt_value(ry))
        )
        return (
            h
            + x * self.encode_value(-ry)
            + y * self.encode_value(-rx)
            + self.encode_value(-rx * ry)
        )

    def to_circuit(self, x: phe.EncryptedNumber) -> int:
        mask = secrets.randbits(96)
        return self.decrypt_value(x + self.encrypt_value(mask)) - mask

    def from_circuit(self, value: int) -> phe.EncryptedNumber:
        mask = secrets.randbits(96)
        return self.encrypt_value(value + mask) + self.encode_value(-mask)

    def run_iteration(self, points: list[list], centers: list[list]) -> list[list]:
        flags = []
        for point in points:
            offsets = [[x - c for x, c in zip(point, center, strict=True)] for center in centers]
            d = [self.to_circuit(sum(self.run_mult(x, x) for x in row)) for row in offsets]
            flags.append([self.from_circuit(j == d.index(min(d))) for j in range(len(d))])

        def compute_mean(j: int, column: int) -> phe.EncryptedNumber:
            total = sum(self.run_mult(x[column], f[j]) for x, f in zip(points, flags, strict=True))
            operands = total, sum(f[j] for f in flags), centers[j][column]
            total, count, old = map(self.to_circuit, operands)
            return self.from_circuit(total // count if count else old)

        return [
            [compute_mean(j, column) for column in range(len(points[0]))]
            for j in range(len(centers))
        ]


@click.command(help=__doc__)
@click.option("-n", default=50)
@click.option("-k", default=6)
@click.option("-l", default=2)
def main(n: int, k: int, l: int) -> None:
    params = {"n": n, "k": k, "l": l, "iterations": 1, "init": list(range(k))}
    runs = [
        scenarios.run("outsourced-kmeans-paper", **params),
        scenarios.run("outsourced-kmeans", min_cluster_size=0, **params),
    ]
    dataset = runs[0].table.dataset

    start = time.perf_counter()
    baseline = Baseline()
    points = [[baseline.encrypt_value(value) for value in row] for row in dataset.points.tolist()]
    iteration_start = time.perf_counter()
    centers = baseline.run_iteration(points, points[:k])
    iteration = time.perf_counter() - iteration_start
    centers = [list(map(baseline.decrypt_value, center)) for center in centers]
    total_seconds = time.perf_counter() - start

    rows = [["plain phe", f"{iteration:.1f} s", "", f"{total_seconds:.1f} s", ""]]
    for run in runs:
        np.testing.assert_equal(run.output["centers"], dataset.encoding.decode(centers))
        iteration_seconds = run.spans.seconds["iteration"]
        ratios = f"{iteration / iteration_seconds:,.1f}", f"{total_seconds / run.seconds:,.1f}"
        rows.append(
            [
                f"`{run.protocol}`",
                f"{iteration_seconds:.2f} s",
                ratios[0],
                f"{run.seconds:.2f} s",
                ratios[1],
            ]
        )
    print_table(["Form", "Iteration", "Times as fast", "Whole run", "Times as fast"], rows)


if __name__ == "__main__":
    main()
