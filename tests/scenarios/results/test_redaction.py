import json
import stat
import threading
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import scenarios
from actors import BadInput, Instance, Protocol
from scenarios.workers import serialization

POINTS = pd.DataFrame({"x": [1.5, 2.5, 90.25, 765.25], "y": [3.0, 4.0, 70.0, 71.0]})


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def return_nothing(me, x):
    return None


def save_and_load(scenario, **options):
    scenarios.run(scenario, save="result.json", **options)
    return scenarios.load("result.json")


def test_parameter_is_private_unless_declared_or_passed_to_every_party():
    def prepare_instance(*, labels, counts, k, width, depth):
        public = {"width": tuple(width), "counts": len(counts)}
        notes = (f"The counts add up to {sum(counts)}.",)
        return Instance({"a": labels, "b": counts}, public, resolved={"n": k}, notes=notes)

    protocol = Protocol(return_nothing, prepare=prepare_instance, public=["depth"])
    params = {"labels": ["diabetes"], "counts": [7654321], "k": 1234567, "width": [3], "depth": 4}
    loaded = save_and_load(protocol, **params)
    assert loaded.params == {"width": [3], "depth": 4}
    assert "7654321" not in Path("result.json").read_text()
    assert loaded.to_dict()["withheld"] == ["labels", "counts", "k", "n", "output"]


def test_private_default_is_no_example_beside_generated_points():
    def prepare_instance(data, *, salaries=(7654321,)):
        return Instance({"a": salaries, "b": None})

    result = scenarios.run(Protocol(return_nothing, prepare=prepare_instance), n=4)
    assert not result.disclosure.has_example_inputs


def test_values_derived_from_private_rows_are_withheld():
    def prepare_instance(data, *, cut=None, parts=None):
        resolved = {"cut": float(data.encoding.bounds[0][1]) / 3, "parts": 2}
        return Instance({"a": None, "b": None}, resolved=resolved)

    protocol = Protocol(return_nothing, prepare=prepare_instance, public=["cut", "parts"])
    derived = save_and_load(protocol, data=POINTS)
    assert derived.params == {"n": 4, "k": None, "l": 2, "parts": 2}
    assert (derived.data["decimals"], derived.data["bounds"]) == (None, None)
    assert "None decimals" not in repr(derived)
    encoding = {"data.bounds": [0, 900], "data.decimals": 2}
    stated = save_and_load(protocol, data=POINTS, settings=encoding)
    assert (stated.params["cut"], stated.data["decimals"]) == (300, 2)


def test_guessed_header_is_withheld(capsys):
    def prepare_instance(data):
        return Instance({"a": None, "b": None})

    Path("people.csv").write_text("Ann Example,NA,>90000\nBob,31,100\nCy,45,200\nDi,52,300\n")
    save_and_load(Protocol(return_nothing, prepare=prepare_instance), data="people.csv")
    text = Path("result.json").read_text()
    assert "Ann Example" not in text
    assert ">90000" not in text
    assert "data.header" in capsys.readouterr().err


def test_save_names_what_it_withholds_and_the_option_works(mpclab):
    arguments = "run", "mult", "--set", "x=123456", "--set", "key_bits=512", "--save"
    notes = mpclab(*arguments, "costs.json").stderr
    assert "does not hold the output" in notes
    assert "--disclose outputs" in notes
    assert "does not hold x, y" in notes
    notes = mpclab(*arguments, "outputs.json", "--disclose", "outputs").stderr
    assert "does not hold the output" not in notes
    assert 123456 * 7 in scenarios.load("outputs.json").output.values()
    assert stat.S_IMODE(Path("outputs.json").stat().st_mode) == 0o600


def test_huge_integer_output_round_trips_and_prints(mpclab):
    Path("huge.py").write_text("async def role(me, x):\n    return [x * 2**14400]\n")
    Path("huge.toml").write_text('protocol = "huge.py:role"\ninputs = { a = 1, b = -1 }\n')
    done = mpclab("run", "huge.toml", "--json", "--save", "huge.json", "--disclose", "outputs")
    (digits,) = json.loads(done.stdout)["output"]["a"]
    assert (len(digits), int(digits[-30:])) == (4335, pow(2, 14400, 10**30))
    assert scenarios.load("huge.json").output == {"a": [2**14400], "b": [-(2**14400)]}


def test_estimate_withholds_private_parameters():
    def prepare_instance(*, salary: int, names):
        return Instance({"a": salary, "b": names})

    protocol = Protocol(return_nothing, prepare=prepare_instance)
    for salary in (7654321, 13):
        estimate = scenarios.estimate(protocol, salary=salary, names=["Ann"], largest=16)
        assert (estimate.params, estimate.withheld_params) == ({}, ("salary", "names"))
        assert salary not in [run.get("salary") for run in estimate.small_runs]
        assert not any(text in repr(estimate) for text in ("Ann", "7654321", "478,395"))


def test_pickling_error_names_only_a_type():
    class Record:
        def __reduce__(self):
            raise ValueError("cannot pickle the salary 7654321")

    for value, name in ((Record(), "Record"), (threading.Lock(), "lock")):
        with pytest.raises(BadInput, match=rf"^[^\d]*type {name} cannot be pickled\.$"):
            serialization.serialize_job([7654321, value])


def test_failed_privacy_check_is_saved_without_its_details():
    result = scenarios.run("mult", x=123456, key_bits=512)
    replace(result, misses=("expect.private: bob sees 123456.",)).save("result.json")
    assert scenarios.load("result.json").misses == ("expect.private: the privacy check failed.",)
