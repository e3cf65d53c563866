import gzip
import itertools

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given, settings
from hypothesis import strategies as st

import scenarios
from actors import BadInput
from protocols.circuits import bristol, evaluate_plaintext
from protocols.standalone import circuit_instances

EVERY_GATE = """7 12
2 2 2
2 2 3

4 2 0 1 2 3 4 5 MAND
1 1 1 6 EQ
2 1 4 6 7 XOR
1 1 5 8 EQW
1 1 0 9 INV
2 1 1 2 10 AND
1 1 0 11 EQ
"""


def test_every_gate_type_in_a_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(circuit_instances, "_MAX_CHUNK_WIRES", 50)
    path = tmp_path / "gates.txt.gz"
    path.write_bytes(gzip.compress(EVERY_GATE.replace("\n", " \r\n").encode("utf-8-sig")))
    pairs = [[a, b] for a in range(4) for b in range(4)]
    result = scenarios.run("yao", circuit=path, inputs=pairs, batch=16)
    expected = [[hex(a & b ^ 1), hex(~a & 1 | a & b << 1 & 2)] for a, b in pairs]
    assert (result.output["values"], result.correct, result.rounds) == (expected, True, 5)


def compute_outputs(text, *values):
    circuit = bristol.parse_bristol(text.splitlines())
    inputs = [
        np.array([[value >> index & 1] for index in range(width)], bool)
        for value, width in zip(values, circuit.input_widths, strict=True)
    ]
    words = evaluate_plaintext(circuit, *inputs)
    return [sum(int(bit) << index for index, bit in enumerate(word[:, 0])) for word in words]


@pytest.mark.parametrize(
    ("gate", "truth_table"),
    [("OR", "0111"), ("NOR", "1000"), ("NAND", "1110"), ("XNOR", "1001")],
)
def test_binary_gate_truth_table(gate, truth_table):
    text = f"1 3\n2 1 1\n1 1\n2 1 0 1 2 {gate}"
    outputs = [compute_outputs(text, a, b)[0] for a in (0, 1) for b in (0, 1)]
    assert outputs == list(map(int, truth_table))


def test_mux_selects_second_input_when_third_is_set():
    text = "1 4\n1 1 1 1\n3 1 0 1 2 3 MUX"
    for a, b, selector in itertools.product((0, 1), repeat=3):
        assert compute_outputs(text, a, b, selector) == [b if selector else a]


@pytest.mark.parametrize(
    ("widths", "inputs"), [("1 1   2", (1, 1)), ("2 0 2", (3,)), ("0 2 2", (3,)), ("2 2", (3,))]
)
def test_older_format_half_adder(widths, inputs):
    assert compute_outputs(f"2 4\n{widths}\n\n2 1 0 1 2 XOR\n2 1 0 1 3 AND", *inputs) == [2]


@pytest.mark.parametrize("comment", ["# 1 2", "// a /* b", "% 3", "; XOR", "/* 1\n2 1\n*/"])
def test_comments_are_ignored(comment):
    text = comment + "\n" + EVERY_GATE.replace("\n", f" {comment}\n{comment}\n")
    assert compute_outputs(text, 3, 2) == compute_outputs(EVERY_GATE, 3, 2)


@pytest.mark.parametrize(("name", "expected"), [("old_bristol", "0x2"), ("or_gate", "0x1")])
def test_shared_circuit_cases(shared_data, name, expected):
    result = scenarios.run("yao", circuit=shared_data / "cases" / f"{name}.txt", inputs=[1, 1])
    assert result.output["values"] == [expected]


def test_aes_gives_the_fips_197_vector_and_agrees_with_openssl(shared_data):
    key, block = bytes(range(16)), bytes(range(0, 256, 17))
    inputs = [[f"0x{a.hex()}", f"0x{b.hex()}"] for a, b in ((key, block), (block, key))]
    circuit = shared_data / "circuits" / "aes_128.txt.gz"
    result = scenarios.run("yao", circuit=circuit, inputs=inputs, batch=2)
    swapped = Cipher(algorithms.AES(block), modes.ECB()).encryptor().update(key).hex()
    assert result.output["values"] == [["0x69c4e0d86a7b0430d8cdb78070b4c55a"], [f"0x{swapped}"]]
    assert result.operations["P1"]["garble AND"] == 2 * 6400


@pytest.mark.parametrize(
    ("name", "function"),
    [("adder64", int.__add__), ("mult64", int.__mul__), ("udivide64", int.__floordiv__)],
)
def test_published_arithmetic(shared_data, name, function):
    a, b = 2**64 - 12345, 2**63 + 99
    circuit = shared_data / "circuits" / f"{name}.txt"
    result = scenarios.run("yao", circuit=circuit, inputs=[a, hex(b)], batch=3)
    assert result.output["values"] == [f"0x{function(a, b) % 2**64:016x}"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("7 12", "7", "line 1: expected the numbers"),
        ("7 12", "99999999999 12", "line 1: the limits are"),
        ("7 12", "8 12", "line 11: the file ends after 7 of 8"),
        ("7 12", "6 12", "line 11: this is one more"),
        ("7 12", "7 13", "wire 12 is needed"),
        ("2 2 3", "3 2 3", "line 3: expected the number of outputs"),
        ("2 2 2", "2 2 200", "line 2: the inputs have 202 wires"),
        ("4 6 7 XOR", "4 9 7 XOR", "line 7: wire 9 is needed"),
        ("4 6 7 XOR", "4 6 70 XOR", "line 7: wire 70 is beyond"),
        ("4 6 7 XOR", "4 -6 7 XOR", "line 7: expected a count"),
        ("4 6 7 XOR", "4 7 XOR", "line 7: XOR takes"),
        ("XOR", "ADD", "line 7: 'ADD' is not a gate. The gates are"),
        ("1 6 EQ", "2 6 EQ", "line 6: EQ assigns"),
        ("4 2 0", "3 2 0", "line 5: MAND takes"),
    ],
)
def test_malformed_file_error_names_line(tmp_path, old, new, message):
    (path := tmp_path / "bad.txt").write_text(EVERY_GATE.replace(old, new))
    with pytest.raises(BadInput, match=f"bad.txt, .*{message}"):
        scenarios.run("yao", circuit=path, inputs=[0, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1 3", "cannot read"),
        (gzip.compress(b"7 12")[:-9], "cannot read"),
        (gzip.compress(b" " * 2**25), "50 times its size"),
    ],
    ids=["not gzip", "cut short", "bomb"],
)
def test_invalid_gzip_file_is_rejected(tmp_path, content, message):
    (path := tmp_path / "bad.gz").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        scenarios.run("yao", circuit=path)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"inputs": ["0x1"]}, "the circuit takes 2"),
        ({"inputs": ["12", "0x1"]}, "hexadecimal"),
        ({"inputs": [0, 2**32]}, "P2's 0x100000000 is outside"),
        ({"inputs": [[0, 1]], "batch": 2}, "one such list for each"),
    ],
)
def test_invalid_inputs_are_rejected(params, message):
    with pytest.raises(BadInput, match=message):
        scenarios.run("yao", **params)


@settings(max_examples=400)
@given(st.data())
def test_mutated_file_parses_or_error_names_line(data):
    rows = [line.split() for line in EVERY_GATE.splitlines()]
    token = st.integers(-1, 13).map(str) | st.sampled_from(["", "MAND", "EQ", "²"]) | st.text()
    for _ in range(data.draw(st.integers(1, 3))):
        row, at = data.draw(st.sampled_from(rows)), data.draw(st.integers(0, 8))
        row[at : at + data.draw(st.integers(0, 3))] = [data.draw(token)]
    try:
        circuit = bristol.parse_bristol(map(" ".join, rows))
    except BadInput as error:
        message = str(error)
    else:
        outputs = evaluate_plaintext(
            circuit, *(np.ones((width, 1), bool) for width in circuit.input_widths)
        )
        assert list(map(len, outputs)) == list(map(len, circuit.outputs))
        return
    assert message.startswith("line ")
