"""Audit each default clustering protocol with its real cryptography, on a table of four rows."""

import hashlib

import pytest

import scenarios
from actors.protocol import get_role
from actors.runtime.keyword_binding import call_with_parameters, get_signature
from scenarios.auditing.view_items import flatten_value
from scenarios.config import catalog

KMEANS = {"k": 2, "iterations": 1, "init": [[1], [6]]}
OPTICS = {"min_samples": 2, "eps": 2}
OUTSOURCED = {"owners": 2, "key_bits": 256}
JOBS = {  # protocol -> the corrupted coalition and the parameters
    "outsourced-kmeans": ("AS,DO1", KMEANS | OUTSOURCED),
    "shared-kmeans": ("H1", KMEANS | {"holders": 2, "triples": "ot"}),
    "optics": ("S", OPTICS),
    "outsourced-optics": ("C,DO1", OPTICS | OUTSOURCED),
}
SETTINGS = {"data.bounds": [0, 7], "data.decimals": 0, "audit": {"runs": 64, "pairs": 1}}


def audit_protocol(name, **options):
    coalition, params = JOBS[name]
    job = {"data": [0, 1, 6, 7], "settings": SETTINGS, "seed": 1, **params, **options}
    (adversary,) = scenarios.audit(name, coalition, **job).adversaries
    return adversary


@pytest.mark.parametrize("name", JOBS)
def test_default_form_passes_audit(name):
    adversary = audit_protocol(name)
    assert (adversary.verdict, adversary.passed) == ("no leak found", True), adversary.evidence
    assert adversary.finding.checks[:3] == ["replay", "shape", "two worlds"]
    assert adversary.finding.runs >= 64


@pytest.mark.parametrize(
    ("name", "sender", "receiver"),
    [("outsourced-kmeans", "DO2", "AS"), ("shared-kmeans", "H2", "H1")],
)
def test_same_audit_finds_planted_leak(name, sender, receiver):
    async def send_input_hash(me, own, **public):
        """Run the real role, after sending 16 bits of a hash of the sender's input."""
        if me.name == sender:
            digest = hashlib.sha256(
                repr(flatten_value(getattr(own, "cells", own))).encode()
            ).digest()
            await me.send(receiver, "planted", digest[:2])
        else:
            await me.recv(sender, "planted")
        role = get_role(catalog.load_builtin_protocol(name).roles, me.name)
        return await call_with_parameters(
            role, *(me, own)[: len(get_signature(role).positional)], public=public
        )

    adversary = audit_protocol(name, roles=dict.fromkeys([sender, receiver], send_input_hash))
    assert (adversary.verdict, adversary.passed) == ("leak", False)
    assert adversary.evidence.origin.label == "planted"
