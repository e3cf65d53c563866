import functools
import threading
from dataclasses import make_dataclass
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenarios.values.hashing import hash_value

SOURCE = """
import dataclasses, enum, functools, re
LIMIT, PATTERN = 1, re.compile("a")
class Mode(enum.Enum):
    FAST = 2
class Base:
    @staticmethod
    def get_offset(): return 3
class Scheme(Base):
    @classmethod
    def create(cls): return cls, 4
    @functools.cached_property
    def size(self): return 5
@functools.cache
def get_modulus(): return 6
create = Scheme.create
def role(): return create(), LIMIT, PATTERN, Mode.FAST, get_modulus(), role
"""

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3) | st.binary(max_size=2),
    lambda items: st.lists(items, max_size=3) | st.dictionaries(st.text(max_size=1), items),
    max_leaves=4,
)


def hash_source(source, path):
    namespace = {"__name__": "user_module"}
    exec(compile(source, path, "exec"), namespace)
    return hash_value(namespace["role"], include_code=True)


@given(values, values)
def test_unequal_values_have_different_hashes(left, right):
    assert left == right or hash_value(left) != hash_value(right)


def test_hash_ignores_identity_order_and_memory_layout():
    row, matrix = [1, 2], np.arange(6).reshape(2, 3)
    assert hash_value([row, row]) == hash_value([[1, 2], (1, np.int64(2))])
    assert hash_value({"a": 1, "b": 2**14400}) == hash_value({"b": 2**14400, "a": 1})
    assert hash_value(matrix) == hash_value(np.asfortranarray(matrix)) != hash_value(matrix.T)
    frame = pd.DataFrame({"x": [1.5], "name": ["a"]})
    assert hash_value(frame) == hash_value(frame.copy()) != hash_value(frame.assign(x=2.5))


def test_hash_ignores_install_path():
    first, second = ModuleType("scheme"), ModuleType("scheme")
    first.__file__, second.__file__ = "/first/scheme.py", "/second/scheme.py"
    assert hash_value(functools.partial(len, first)) == hash_value(functools.partial(len, second))
    assert hash_source(SOURCE, "/first/code.py") == hash_source(SOURCE, "/second/code.py")


@pytest.mark.parametrize("constant", "123456")
def test_code_edit_changes_hash(constant):
    assert hash_source(SOURCE, "code.py") != hash_source(SOURCE.replace(constant, "9"), "code.py")


def test_added_default_field_leaves_hash_unchanged():
    before = make_dataclass("Spec", ["size"])
    after = make_dataclass("Spec", ["size", ("mode", str, "fast")])
    assert hash_value(before(1)) == hash_value(after(1)) != hash_value(after(1, "slow"))


def test_unpicklable_object_error_names_only_its_type():
    with pytest.raises(TypeError, match=r"^an object of type lock cannot be pickled$"):
        hash_value([123456, threading.Lock()])
