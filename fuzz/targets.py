"""Each parser, with valid samples and the one kind of error that it may raise."""

import contextlib
import gzip
import io
import struct
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trio

from actors import BadInput, codec
from actors.errors import BadMessage
from actors.tcp import records
from protocols.circuits import evaluate_plaintext
from scenarios import data
from scenarios.config import catalog, scenario
from scenarios.execution.job import prepare_job
from scenarios.files.circuit_reader import read_circuit
from scenarios.sweeps.axes import parse_axis


@dataclass(frozen=True)
class Target:
    parse: Callable[[bytes, Path], object]  # which may write in that directory
    samples: Sequence[bytes]
    error_type: type[Exception] = BadInput

    def accepts_content(self, content: bytes, directory: Path) -> bool:
        """Any other exception, and any warning, is a fault."""
        try:
            with warnings.catch_warnings(action="error"):
                self.parse(content, directory)
        except self.error_type:
            return False
        return True


def _write_file(path: Path, content: bytes) -> Path:
    path.write_bytes(content)
    return path


def _parse_frame(content: bytes, _: Path) -> object:
    """Decode `content` under a consistent length prefix, so that later checks are reached."""
    address, _mark, payload = content.partition(_SEPARATOR)
    prefix = struct.pack("<IIQ", 1, len(address), len(payload))
    return codec.decode_frame(codec.Frame(prefix + address, memoryview(bytearray(payload))))


def _parse_record(content: bytes, _: Path) -> object:
    stream = io.BytesIO(content)

    async def fill_buffer(buffer: memoryview) -> None:
        if stream.readinto(buffer) < len(buffer):
            raise BadMessage("the connection closed")

    record = trio.run(records.read_record, fill_buffer)
    return codec.decode_frame(record.frame) if isinstance(record, records.DataRecord) else record


def _parse_circuit(content: bytes, directory: Path, name: str = "circuit.txt") -> object:
    circuit = read_circuit(_write_file(directory / name, content))
    return evaluate_plaintext(
        circuit, *(np.ones((width, 1), bool) for width in circuit.input_widths)
    )


def _parse_table(content: bytes, directory: Path) -> object:
    return data.load_data(data.DataSpec(), _write_file(directory / "table.lrn", content))


def _decode_argument(content: bytes) -> str:
    """Decode `content` as a command-line argument, which cannot contain NUL."""
    return content.replace(b"\0", b"").decode("utf-8", "surrogateescape")


def _parse_setting(content: bytes, directory: Path) -> object:
    settings = dict([scenario.parse_setting(_decode_argument(content))])
    with contextlib.chdir(directory):
        names = ("outsourced-kmeans", "optics", "secure-sum", "yao")
        accepted = []
        for name in names:
            with contextlib.suppress(BadInput):
                accepted.append(prepare_job(scenario.load_scenario(name, settings)))
    if not accepted:
        raise BadInput("no scenario takes it")
    return accepted


def _parse_scenario(content: bytes, directory: Path) -> object:
    return prepare_job(scenario.load_scenario(_write_file(directory / "job.toml", content), {}))


_SEPARATOR = b"<|>"
_VALUES: list[tuple[object, int | None]] = [
    (5, 7),
    ([1, 2**69], 2**70),
    (np.arange(6, dtype=np.uint64).reshape(2, 3), 2**24),
    (np.array([[1, 2]], np.int16), 1000),
    (np.array([3, 4], object), 11),
    (np.zeros((0, 3), np.uint8), None),
    ((None, True, "é", [b"ab", np.array([True, False]), (1,)]), 256),
]
_FRAMES = [codec.encode_frame(1, "0/1", "x", value, mod) for value, mod in _VALUES]
_RECORDS: list[records.Record] = [
    *(records.DataRecord(0, 1, frame) for frame in _FRAMES),
    records.Hello({"version": "1"}, b"rows"),
    records.Credit(1, 100),
    records.Heartbeat(),
    records.Failure("lost", "gone"),
]
_CIRCUIT = b"""6 11
2 2 2
2 1 2

2 1 0 2 4 XOR
1 1 1 5 EQ
4 2 0 1 2 3 6 7 MAND
1 1 4 8 INV
2 1 5 6 9 AND
1 1 7 10 EQW
"""
_TABLE = b"""# two features
% 3
% 4
% 9\t1\t1\t3
% Key\tx\ty\tclass
1\t0.5\t-1e-2\t1
2\t1.25\t3\t1
3\t7\t4.5\t2
"""
_SETTINGS = """k=2 n=20 seed=7 init=[[1,2.5],[3,4]] init=random eps=1.5 q=101 batch=2 l=3
inputs=["0x1","0x2"] inputs.alice=4 data.bounds=[[0,1],[-5,5]] data.decimals=2 data.file=a.csv
data={scale="bounds"} network=wan network.links=[{between=["C","AS"],rtt_ms=1}] ideal=mult
domain.default={min=0,max=9} protocol=mine.py:f roles.bob=~/f.py circuit=less32 params.k=3
adversary=[{corrupts=["C"]}] audit.params={k=2} parties.C.address="a:1" expect.trials=1"""
_AXES = [b"k=2,4,8", b'init=[0,1],"a,b",random', b"network={rtt_ms=1,profile='lan'},wan"]
_SCENARIOS = ("secure-sum", "lesson-triples", "optics", "mult", "gmw", "shared-kmeans-paper")


def _read_without_comments(name: str) -> bytes:
    lines = catalog.find_scenario_file(name).read_bytes().splitlines()
    return b"\n".join(filter(None, (line.partition(b"#")[0].strip() for line in lines)))


TARGETS = {
    "codec": Target(
        _parse_frame,
        [frame.header[16:] + _SEPARATOR + bytes(frame.payload) for frame in _FRAMES],
        BadMessage,
    ),
    "records": Target(
        _parse_record, [b"".join(records.encode_record(record)) for record in _RECORDS], BadMessage
    ),
    "bristol": Target(_parse_circuit, [_CIRCUIT]),
    "bristol.gz": Target(
        lambda content, directory: _parse_circuit(content, directory, "circuit.gz"),
        [gzip.compress(_CIRCUIT, mtime=0)],
    ),
    "lrn": Target(_parse_table, [_TABLE, _TABLE.replace(b"\t", b" ")]),
    "set": Target(_parse_setting, _SETTINGS.encode().split()),
    "over": Target(lambda content, _: parse_axis(_decode_argument(content)), _AXES),
    "scenario": Target(_parse_scenario, list(map(_read_without_comments, _SCENARIOS))),
}
