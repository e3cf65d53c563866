from collections import Counter
from itertools import islice

import pytest

from fuzz.mutation import generate_mutations
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_mutated_input_parses_or_raises_own_error(name, tmp_path):
    target = TARGETS[name]
    count = 60 if name in ("set", "scenario", "lrn") else 500
    inputs = [*target.samples, *islice(generate_mutations(target.samples, seed=0), count)]
    outcomes = Counter(target.accepts_content(data, tmp_path) for data in inputs)
    assert outcomes[True] > 0
    assert outcomes[False] > 0
