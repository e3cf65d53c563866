"""A user's protocol with unfamiliar names for its sizes, parties and outputs, in every command."""

import numpy as np
import pandas as pd
import pytest

import scenarios
from actors import BadInput, InputParties, Instance, Misuse, Protocol, Sizes

SOURCE = """
import numpy as np
from actors import InputParties, Instance, Outputs, Protocol, Sizes

Q = 2**32

async def run_clinic(me, rows):
    mask = np.array([me.tape.below(Q) for _ in range(rows.size)]).reshape(rows.shape)
    await me.send("east", "share", mask, mod=Q)
    await me.send("west", "share", (rows - mask) % Q, mod=Q)

async def run_server(me, *, partition, weight):
    shares = [await me.recv(name, "share") for name in partition.parties]
    risk = weight * np.concatenate(shares).astype(np.int64).sum(axis=1) % Q
    if me.name == "west":
        return await me.send("east", "risk", risk, mod=Q)
    return (risk + np.asarray(await me.recv("west", "risk"), np.int64)) % Q

def compute_ideal(inputs, *, partition, weight):
    return {"east": weight * partition.join_inputs(inputs).sum(axis=1)}

def generate_worlds(inputs, corrupt, *, partition):
    table = partition.join_inputs(inputs)
    swapped = np.where(partition.get_cell_mask(corrupt), table, table[:, ::-1])
    yield partition.split_table(table), partition.split_table(swapped)

def plan_job(schema, *, clinics: int | None = None, weight: int = 3, strength: int = 128):
    public = {"partition": schema.partition, "weight": weight}
    return Instance({"east": None, "west": None}, public)

protocol = Protocol(
    {"east": run_server, "west": run_server, "Clinic": run_clinic},
    name="triage",
    ideal=compute_ideal,
    worlds=generate_worlds,
    report=lambda outputs: {"risk": outputs["east"].tolist()},
    plan=plan_job,
    public=("clinics", "weight", "strength"),
    input_parties=InputParties("Clinic", count="clinics", is_transient=True),
    sizes=Sizes(
        rows="patients", columns="markers", scaled=[], audit={"strength": 16}, audit_rows=4
    ),
    outputs=Outputs(per_row=["risk"], labels="risk"),
    safe_minimums={"strength": 128},
)
"""
SCENARIO = """
protocol = "triage.py:protocol"
[params]
patients = 12
markers = 2
clinics = 2
[data]
bounds = [0, 100]
decimals = 0
"""
TABLE = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (12, 2)), columns=["x", "y"])
EXPECTED = (3 * TABLE.sum(axis=1)).tolist()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "triage.py").write_text(SOURCE)
    (path := tmp_path / "triage.toml").write_text(SCENARIO)
    return path


def test_run_writes_declared_row_output_and_saves_its_key(path, tmp_path):
    files = {"out": tmp_path / "rows.csv", "save": tmp_path / "run.json"}
    result = scenarios.run(path, data=TABLE[:10], disclose="outputs", **files)
    assert result.correct
    assert (result.params["patients"], result.params["markers"]) == (10, 2)
    assert not {"n", "l"} & result.params.keys()
    assert list(result.party_costs) == ["east", "west", "Clinic"]
    assert pd.read_csv(files["out"]).risk.tolist() == EXPECTED[:10]
    loaded = scenarios.load(files["save"])
    assert (loaded.output, loaded.output_keys) == (result.output, result.output_keys)
    assert "clusters" in repr(loaded)


def test_run_notes_parameter_below_safe_minimum(path):
    assert "strength = 64 is below 128" in " ".join(scenarios.run(path, strength=64).notes)


def test_shape_error_names_declared_parameter(path):
    with pytest.raises(BadInput, match="n is patients"):
        scenarios.run(path, data=TABLE, patients=13)


def test_audit_shrinks_declared_sizes(path):
    audit = scenarios.audit(path, "west", audit={"runs": 64, "pairs": 1})
    assert audit.shrunk == {"patients": (12, 4), "strength": (128, 16)}
    assert audit.passed


def test_estimate_extrapolates_declared_row_count(path):
    estimate = scenarios.estimate(path, patients=5000, budget=1).to_dict()
    actual = scenarios.run(path, patients=5000)
    assert estimate["bytes"] == pytest.approx(actual.bytes, rel=0.02)


def test_sweep_varies_declared_row_count(path):
    table = scenarios.sweep(path, over={"patients": [4, 8]}, workers=1).sort_values("patients")
    assert table["bytes"].tolist() == [scenarios.run(path, patients=n).bytes for n in (4, 8)]


def test_transient_parties_upload_without_addresses(path, tmp_path, add_parties, run_parties):
    add_parties(path, ["east", "west"], ["Clinic1", "Clinic2"])
    keywords = {
        "east": {"out": tmp_path / "rows.csv"},
        "west": {},
        "Clinic1": {"data": TABLE[:6]},
        "Clinic2": {"data": TABLE[6:]},
    }
    run_parties(path, keywords)
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert rows.risk.tolist() == EXPECTED
    assert rows.owner.tolist() == ["Clinic1"] * 6 + ["Clinic2"] * 6
    with pytest.raises(BadInput, match="strength = 64 is too small"):
        scenarios.party(path, "east", strength=64, check=True)


SHORT_FORM = """
from actors import Instance, Protocol

async def run_owner(me, rows):
    await me.send("reader", "total", int(rows.sum()), mod=2**32)

async def run_reader(me, *, row_count):
    return await me.recv("owner", "total") / row_count

def prepare(data, *, is_leaky=False):
    public = {"row_count": len(data.points), "maximum": data.points.max() if is_leaky else 0}
    return Instance({"owner": data.points, "reader": None}, public)

protocol = Protocol({"owner": run_owner, "reader": run_reader}, prepare=prepare)
"""


def test_prepare_with_implicit_sizes_runs_and_deploys(path, add_parties, run_parties):
    path.with_suffix(".py").write_text(SHORT_FORM)
    path.write_text('protocol = "triage.py"\n[data]\nbounds = [0, 100]\ndecimals = 0\n')
    assert scenarios.run(path, n=9, k=2, l=3).table.dataset.points.shape == (9, 3)
    add_parties(path, ["owner"], ["reader"])
    results = run_parties(path, {"owner": {"data": TABLE}, "reader": {}})
    assert results["reader"].output == {"reader": TABLE.sum().sum() / 12}
    with pytest.raises(BadInput, match="reader needs cells that it lacks"):
        run_parties(
            path, {"reader": {"is_leaky": True}, "owner": {"data": TABLE, "is_leaky": True}}
        )


async def run_nothing(me):
    pass


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Sizes(rows="k"), "different names"),
        (lambda: Sizes(scaled="depth"), "lists of names"),
        (lambda: InputParties("Site", is_transient=True), "needs `count`"),
        (lambda: InputParties("Site1", count="sites"), "end in a digit"),
        (lambda: Protocol(run_nothing, plan=lambda schema: Instance({})), "needs input_parties"),
        (lambda: Protocol(run_nothing, plan=Instance, prepare=Instance), "not both"),
        (
            lambda: Protocol(
                run_nothing,
                plan=lambda schema: Instance({}),
                input_parties=InputParties("S", count="sites"),
            ),
            "keyword sites",
        ),
    ],
)
def test_inconsistent_declaration_is_rejected(declare, message):
    with pytest.raises(Misuse, match=message):
        declare()
