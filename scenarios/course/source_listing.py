"""Show the code that a lesson runs, so that a notebook needs no copy of it."""

import inspect
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class Listing:
    code: str

    def __repr__(self) -> str:
        return self.code

    def _repr_markdown_(self) -> str:
        return f"```python\n{self.code}```"


def show(*functions: Any) -> Listing:
    """The source of functions, classes or modules, which a notebook highlights."""
    return Listing("\n\n".join(map(inspect.getsource, functions)))
