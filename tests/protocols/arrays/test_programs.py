"""Array programs as protocols: the bundled ones, and audits of every kind of operation."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import scenarios
from actors import BadInput
from protocols.arrays import Input, divide_or, mark_minimum, program, shuffle
from protocols.arrays.assumptions import describe_assumptions
from protocols.sharing.schemes.replicated import ReplicatedScheme

SMALL = Input(-8, 7)
INPUTS = {"alice": [3, -8, 0], "bob": [7, 0, -2]}


@pytest.fixture(scope="module")
def labeled_rows():
    generator = np.random.default_rng(1)
    features = generator.normal(size=(200, 2))
    labels = features @ [1.5, -1] + 0.5 + generator.logistic(size=200) > 0
    return np.column_stack([labels, features])


def test_logistic_regression_equals_gradient_descent_and_nears_scikit_learn(labeled_rows):
    inputs = {"alice": labeled_rows[:120], "bob": labeled_rows[120:]}
    result = scenarios.run("logistic-regression", inputs=inputs, target=0, steps=12, step_size=7.0)
    labels, features = labeled_rows[:, 0], np.column_stack([labeled_rows[:, 1:], np.ones(200)])
    weights = np.zeros(3)
    for _ in range(12):
        weights -= 7 / 200 * (expit(features @ weights) - labels) @ features
    actual = [*result.output["bob"]["weights"], result.output["bob"]["intercept"]]
    assert result.correct
    assert actual == pytest.approx(weights, abs=1e-3)
    has_alpha = "alpha" in LogisticRegression().get_params()  # replaces C in scikit-learn 1.10
    penalty = {"alpha": 1e-9} if has_alpha else {"C": 1e9}
    model = LogisticRegression(**penalty).fit(labeled_rows[:, 1:], labels)
    assert actual == pytest.approx([*model.coef_[0], *model.intercept_], abs=0.02)


def test_quantiles_equal_numpys():
    inputs = {"alice": [10, 40], "bob": [5], "carol": [7, 99, 1000]}
    output = scenarios.run("quantiles", inputs=inputs, fractions=[0, 0.9]).output["bob"]
    salaries = np.concatenate(list(inputs.values()))
    assert output["median"] == np.median(salaries)
    assert output["quantiles"] == pytest.approx(np.quantile(salaries, [0, 0.9]), abs=2**-17)


def test_auction_winner_pays_the_second_price_or_the_reserve():
    inputs = {"alice": [500, 90, 300, 0], "bob": [410, 20, 300, 99], "carol": [3, 140, 300, 1]}
    output = scenarios.run("auction", inputs=inputs, expect={"trials": 0}).output["carol"]
    assert output["winner"].tolist() == [0, 2, 0, -1]
    assert output["price"].tolist() == [410, 100, 300, 0]


def test_result_goes_only_to_the_named_party_who_needs_no_input():
    @program(reveal_to="judge", alice=SMALL, bob={"x": SMALL, "y": SMALL})
    def compute_output(alice, bob, *, offset=1):
        return alice @ bob["x"] + offset, {"less": alice < bob["y"]}

    inputs = {"alice": [1, 2], "bob": {"x": [3, 4], "y": 2}}
    result = scenarios.run(compute_output, inputs=inputs, scheme="replicated", offset=100)
    total, flags = result.output["judge"]
    assert (total, flags["less"].tolist(), result.correct) == (111, [True, False], True)
    assert result.output["alice"] is result.output["bob"] is None


@pytest.mark.parametrize("parameters", [{}, {"triples": "dealer"}, {"scheme": "replicated"}])
def test_program_with_one_party_gets_helpers(parameters):
    protocol = program(alice=SMALL)(lambda alice: alice.max())
    assert scenarios.run(protocol, inputs={"alice": [1, 5]}, **parameters).output["alice"] == 5


def test_value_outside_its_bounds_names_the_party_and_the_index():
    protocol = program(alice=SMALL, bob=SMALL)(lambda alice, bob: alice + bob)
    with pytest.raises(BadInput, match=r"inputs\.bob at index 2"):
        scenarios.run(protocol, inputs={"alice": 1, "bob": [0, 7, 8]})


@program(alice=SMALL, bob=SMALL)
def apply_every_kernel(alice, bob):
    """Each output is one bit, so that it leaves the inputs and the intermediate values hidden."""
    matrix = np.outer(alice, bob)
    values = [
        alice * alice + (matrix @ bob) // 3,
        alice // bob,
        (matrix < 3) @ bob,
        np.sort(alice + bob),
        np.where((alice < bob).all() | (bob == 0), alice, bob),
        shuffle(alice).sum() + bob[alice.argmin()],
    ]
    return sum(value.sum() for value in values) > 0


@pytest.mark.parametrize(
    ("parameters", "party"),
    [
        ({"triples": "dealer"}, "bob"),
        ({"scheme": "replicated"}, "alice"),
    ],
)
def test_audit_finds_no_leak_in_any_kernel(parameters, party):
    settings = {"audit": {"runs": 64, "pairs": 1}, "seed": 1, **parameters}
    (adversary,) = scenarios.audit(apply_every_kernel, party, inputs=INPUTS, **settings).adversaries
    assert adversary.verdict == "no leak found"


class UnmaskedReplicated(ReplicatedScheme):
    async def share_input(self, me, owner, values, shape, bits):
        """Send the input itself as a component."""
        if values is not None:
            await me.broadcast("input", values, mod=1 << bits)
        return self.share_public(await me.recv(owner, "input") if values is None else values, bits)


def test_audit_finds_a_planted_leak_in_a_scheme():
    protocol = program(alice=SMALL, bob=SMALL)(lambda alice, bob: (alice * bob).sum() > 0)
    settings = {"audit": {"runs": 64, "pairs": 1}, "seed": 1, "scheme": UnmaskedReplicated}
    (adversary,) = scenarios.audit(protocol, "alice", inputs=INPUTS, **settings).adversaries
    assert adversary.verdict == "leak"


def test_assumed_quotients_and_gaps_are_listed_for_a_party():
    def compute_output(x, y):
        means = divide_or(x, y, 0, max_quotient=3)
        return mark_minimum(means, max_gap=2), (x // y).argmin()

    notes = describe_assumptions(compute_output)
    assert ["max_quotient=3" in notes[0], "max_gap=2" in notes[1], len(notes)] == [True, True, 2]
