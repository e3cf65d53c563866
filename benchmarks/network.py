"""Measure the TCP transport, all on loopback."""

import json
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil
from harness import MPCLAB, format_set_options, measure_command, print_table

import scenarios

PUBLIC = "[data]\nbounds = [0, 100]\ndecimals = 2\n"
LINK_CASES = {  # protocol, parameters, Mbit/s
    "bound by rounds": ("gmw", 'circuit = "{circuit}"\ninputs = ["0x1", "0x1"]', 1000),
    "bound by bytes": ("yao", 'circuit = "less32"\ninputs = ["0x1", "0x2"]\nbatch = 40000', 100),
}


@click.group(help=__doc__)
def main() -> None:
    pass


def find_free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


@contextmanager
def create_deployment(text: str, ports: dict[str, int], others: list[str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        text += "".join(f'\n[parties.{p}]\naddress = "127.0.0.1:{ports[p]}"' for p in ports)
        (path := Path(directory, "job.toml")).write_text(text)
        for name in [*ports, *others]:
            scenarios.certs(path, name)
        yield path


def start_party(path: Path, name: str, *options: Any) -> subprocess.Popen[str]:
    command = [*MPCLAB, "party", path, "--json", "--as", name, *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@main.command("loopback")
@click.option("--repeats", default=3)
def measure_loopback(repeats: int) -> None:
    """Time n = 10,000, k = 5, l = 2 and 10 iterations on both transports."""

    def measure_row(protocol: str, **params: Any) -> list[str]:
        job = {"n": 10**4, "k": 5, "iterations": 10, "init": "random", "data.decimals": 3}
        command = [
            *MPCLAB,
            "run",
            protocol,
            "--json",
            *format_set_options(**job, **params),
            "--transport",
        ]
        memory, tcp = (
            min(measure_command([*command, transport]).document["seconds"] for _ in range(repeats))
            for transport in ("memory", "tcp")
        )
        return [
            f"{protocol} {params or ''}",
            f"{memory:.2f} s",
            f"{tcp:.2f} s",
            f"{tcp / memory:.2f}",
        ]

    jobs = [("outsourced-kmeans", {}), *(("shared-kmeans", {"holders": m}) for m in (2, 3))]
    jobs += [("shared-kmeans", {"holders": 2, "triples": "dealer"})]
    print_table(
        ["Job", "Memory", "TCP", "Ratio"], (measure_row(name, **params) for name, params in jobs)
    )


def build_and_chain(length: int) -> str:
    """A Bristol circuit whose AND gates each wait for the one before."""
    gates = [f"2 1 {wire} 0 {wire + 1} AND" for wire in range(1, length + 1)]
    return "\n".join([f"{length} {length + 2}", "2 1 1", "1 1", "", *gates])


@contextmanager
def start_relay(port: int, latency_ms: float, mbps: float) -> Iterator[int]:
    command = [sys.executable, Path(__file__).with_name("relay.py"), port, latency_ms, mbps]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as relay:
        try:
            yield int(relay.stdout.readline())
        finally:
            relay.kill()


def measure_delay(latency_ms: float, mbps: float, count: int = 100) -> float:
    """The relay's real delay in ms, as bare sockets see it. It sleeps longer than it is told."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        start_relay(server.getsockname()[1], latency_ms, mbps) as port,
        socket.create_connection(("127.0.0.1", port)) as near,
        server.accept()[0] as far,
    ):
        start_time = time.perf_counter()
        for sender, receiver in [(near, far), (far, near)] * (count // 2):
            sender.send(b".")
            receiver.recv(1)
        return round((time.perf_counter() - start_time) / count * 1000, 2)


def measure_through_relay(kind: str, latency_ms: float) -> list[str]:
    (protocol, params, mbps), (port,) = LINK_CASES[kind], find_free_ports(1)
    delay = measure_delay(latency_ms, mbps)
    text = f'protocol = "{protocol}"\n[params]\n{params.format(circuit="chain.txt")}\n'
    text += f"[network]\nlatency_ms = {delay}\nbandwidth_mbps = {mbps}\n[parties.P2]\n"
    with (
        start_relay(port, latency_ms, mbps) as near,
        create_deployment(text, {"P1": near}, ["P2"]) as path,
    ):
        path.with_name("chain.txt").write_text(build_and_chain(1000 if latency_ms < 10 else 100))
        command = [*MPCLAB, "run", path, "--json", "--transport"]
        models = [
            measure_command([*command, transport]).document for transport in ("memory", "tcp")
        ]
        listen = f"--set=parties.P1.listen='127.0.0.1:{port}'"
        parties = [start_party(path, "P1", listen), start_party(path, "P2")]
        seconds = max(json.loads(process.communicate()[0])["seconds"] for process in parties)
    predictions = (model["predicted_seconds"] for model in models)
    return [
        *(f"{protocol}, {kind}", f"{delay} ms, {mbps} Mbit/s", f"{models[0]['rounds']:,}"),
        *(f"{models[0]['bytes'] / 1e6:.2f} MB", f"{seconds:.2f} s"),
        *(f"{value:.2f} s ({value / seconds - 1:+.0%})" for value in predictions),
    ]


@main.command("link")
def measure_link() -> None:
    """Set predicted_seconds beside the time through a delayed, rate-limited relay."""
    rows = (measure_through_relay(kind, latency) for kind in LINK_CASES for latency in (2, 40))
    predicted = ["Predicted in memory", "Predicted over loopback"]
    print_table(["Job", "Link", "Rounds", "Bytes", "Measured", *predicted], rows)


@main.command("owners")
@click.option("--count", default=1000)
def measure_owners(count: int) -> None:
    """Let owners upload to one AS, each with its own key and connections, eight at a time."""
    text = f'protocol = "outsourced-kmeans"\n[params]\nk = 3\nl = 2\nowners = {count}\n{PUBLIC}'
    names = [f"DO{number + 1}" for number in range(count)]
    points = np.random.default_rng(0).integers(0, 10**4, (count, 1, 2)) / 100
    ports = dict(zip(("C", "AS"), find_free_ports(2), strict=True))
    with create_deployment(f"{text}[parties.DO]", ports, names) as path:
        servers, start_time = [start_party(path, name) for name in ports], time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name, row: scenarios.party(path, name, data=row), names, points))
        output = [json.loads(process.communicate()[0])["output"] for process in servers][0]  # noqa: RUF015
        seconds = time.perf_counter() - start_time
        expected = scenarios.run(path, data=points[:, 0]).output
    print(f"{count:,} owners in {seconds:.1f} s; centres as in memory: {output == expected}")


@main.command("kills")
@click.option("--runs", default=100)
def measure_kills(runs: int) -> None:
    """Kill one of three parties at a random moment, by turns under `party` and under `run`."""
    rng, max_exit_seconds, faults = random.Random(0), 0.0, []
    text = (
        'protocol = "gmw"\n[params]\ncircuit = "chain.txt"\ninputs = ["0x1", "0x1"]\nholders = 3\n'
    )
    with create_deployment(
        text, dict(zip(("P1", "P2", "P3"), find_free_ports(3), strict=True)), []
    ) as path:
        path.with_name("chain.txt").write_text(build_and_chain(20_000))
        for number in range(runs):
            if number % 2:
                survivors = [start_party(path, f"P{party}", "--wait=4") for party in (1, 2, 3)]
                processes = [psutil.Process(process.pid) for process in survivors]
            else:
                command = [*MPCLAB, "run", path, "--transport=tcp"]
                pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
                survivors = [subprocess.Popen(command, **pipes)]
                while len(processes := psutil.Process(survivors[0].pid).children()) < 3:
                    time.sleep(0.01)
            time.sleep(rng.uniform(0, 2.5))
            (victim := rng.choice(processes)).kill()
            killed = time.perf_counter()
            for process in survivors:
                output, errors = process.communicate(timeout=30)
                if process.pid != victim.pid and (process.returncode != 3 or output):
                    faults.append(f"run {number}: exit {process.returncode}: {errors[-300:]}")
            max_exit_seconds = max(max_exit_seconds, time.perf_counter() - killed)
            faults += [f"run {number}: an orphan" for process in processes if process.is_running()]
    print(
        f"{runs} runs, {len(faults)} faults; the slowest exit took {max_exit_seconds:.1f} s",
        *faults,
        sep="\n",
    )


if __name__ == "__main__":
    main()
