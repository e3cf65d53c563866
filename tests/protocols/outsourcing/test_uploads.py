import hashlib
import math

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

import actors
import scenarios
from actors import BadInput, RunFailed
from protocols.dataset.partitioning import Partition
from protocols.kmeans.collusion import recover_rows
from protocols.outsourcing import roles
from protocols.outsourcing.sealed_upload import SealedUpload

ROWS = np.array([[0, 1], [2, 1], [90, 3], [91, 4], [1, 1], [3, 2], [50, 50], [92, 5], [93, 4]])
ENCODING = {"data.bounds": [0, 100], "data.decimals": 0}
KMEANS = {"k": 2, "iterations": 2, "min_cluster_size": 0, **ENCODING}
OPTICS = {"eps": 5, "min_samples": 2, **ENCODING}
PRESENT_ROWS = [0, 2, 3, 4, 5, 7, 8]


def run_without(name, absent_owners, **params):
    fault = [{"party": absent_owners, "kind": "crash"}]
    return scenarios.run(name, data=ROWS, fault=fault, **params)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, ("sealed", None)),
        ({"key_bits": 256}, ("paillier", 256)),
        ({"upload": "paillier"}, ("paillier", 3072)),
    ],
)
def test_key_bits_selects_paillier(params, expected):
    result = scenarios.run("outsourced-kmeans", data=ROWS, owners=2, seed=1, **KMEANS, **params)
    assert result.correct
    assert (result.params["upload"], result.params["key_bits"]) == expected


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"upload": "sealed", "key_bits": 2048}, "Remove key_bits"),
        ({"owners": 3, "min_owners": 4}, "Choose 1 to 3"),
        ({"min_owners": 0}, "min_owners"),
    ],
)
def test_invalid_upload_parameter_error_names_fix(params, message):
    with pytest.raises(BadInput, match=message):
        scenarios.run("outsourced-optics", **params)


def test_sealed_upload_opens_with_an_independent_x25519():
    seen = scenarios.view("outsourced-kmeans", "C,AS", data=ROWS, owners=3, **KMEANS)
    key = X25519PrivateKey.from_private_bytes(*seen.views["C"].values("private key"))
    messages = seen.views["AS"].values("rows")
    seal, masked = messages[1][:32], np.frombuffer(messages[1][32:], "<u8")
    secret = key.exchange(X25519PublicKey.from_public_bytes(seal))
    seed = b"mpclab sealed upload" + secret + seal + key.public_key().public_bytes_raw() + b"DO2"
    mask = np.frombuffer(hashlib.shake_128(seed).digest(48), "<u8")
    assert (masked + mask).tolist() == ROWS[3:6].ravel().tolist()
    assert len({message[:32] for message in messages}) == 3
    assert recover_rows(seen.views, seen.public["upload"]).tolist() == ROWS.tolist()


def test_owner_sends_one_message_that_a_seed_replays():
    first, second = (
        scenarios.run("outsourced-kmeans", data=ROWS, seed=4, **KMEANS) for _ in range(2)
    )
    assert first.digest == second.digest
    assert [m.receiver for m in first.trace.messages if m.sender == "DO1"] == ["AS"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[300, 0]], r"DO1: input 300 is outside 0\.\.255"),
        ([[0, 2]], r"DO1: input 2 is outside 0\.\.1\."),
        ([[0, 0], [1, 1]], r"DO1: the input has the shape \(2, 2\)"),
    ],
)
async def test_owner_rejects_rows_outside_the_plan(rows, message):
    upload = SealedUpload(Partition(("DO1",), (1, 2)), (255, 1))
    with pytest.raises(BadInput, match=message):
        await actors.run({"DO1": lambda me: roles.run_owner(me, np.array(rows), upload=upload)})


@pytest.mark.parametrize(
    ("message", "error"), [(bytes(47), "expected 48 bytes"), (bytes(48), "small order")]
)
async def test_invalid_sealed_upload_names_its_owner(message, error):
    upload = SealedUpload(Partition(("DO1",), (1, 2)), (255, 1))
    servers = dict.fromkeys(["C", "AS"], lambda me: roles.collect_shares(me, upload))
    with pytest.raises(RunFailed, match=f"DO1 .*{error}"):
        await actors.run({**servers, "DO1": lambda me: me.send("AS", "rows", message)})


@pytest.mark.parametrize(
    ("params", "reference_params"),
    [({}, {}), ({"key_bits": 256, "init": [0, 7]}, {"init": [0, 5]})],
)
def test_kmeans_clusters_the_present_rows(params, reference_params):
    result = run_without("outsourced-kmeans", ["DO2", "DO7"], min_owners=7, **KMEANS, **params)
    expected = scenarios.run(
        "outsourced-kmeans", data=ROWS[PRESENT_ROWS], **KMEANS, **reference_params
    )
    assert result.correct
    assert result.output == {**expected.output, "absent_owners": ["DO2", "DO7"]}
    assert sorted(result.output["centers"]) == [[1, 1], [91, 4]]
    assert any("absent owners: DO2, DO7" in note for note in result.notes)


def test_optics_numbers_rows_as_in_the_whole_table():
    params = {"min_owners": 1, "reveal": "ordering", **OPTICS}
    result = run_without("outsourced-optics", ["DO2", "DO7"], **params)
    assert result.correct
    assert result.output["labels"] == [0, -1, 1, 1, 0, 0, -1, 1, 1]
    assert result.output["ordering"] == [0, 4, 5, 2, 3, 7, 8, 1, 6]
    assert result.output["predecessor"] == [-1, -1, -1, 2, 0, 4, -1, 3, 7]
    assert result.output["core_distances"][:2] == [1, math.inf]


def test_no_absent_owners_is_an_empty_list():
    result = scenarios.run("outsourced-optics", data=ROWS, min_owners=5, **OPTICS)
    assert result.correct
    assert result.output["absent_owners"] == []


@pytest.mark.parametrize(
    ("name", "params", "reason"),
    [
        ("outsourced-kmeans", {"min_owners": 9, **KMEANS}, "only 8 of 9 owners uploaded"),
        ("outsourced-kmeans", {"min_owners": 1, "init": [0, 1], **KMEANS}, "absent row 1"),
        ("outsourced-optics", {"min_owners": 1, "min_samples": 9}, "without DO2, min_samples = 9"),
        ("outsourced-optics", OPTICS, "without sending"),
    ],
)
def test_both_servers_abort_if_the_present_rows_do_not_suffice(name, params, reason):
    aborted = run_without(name, "DO2", **params).aborted
    assert reason in aborted["C"]
    assert reason in aborted["AS"]
