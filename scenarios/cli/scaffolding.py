"""Write a working protocol and its scenario, to start from."""

import os
import re
from importlib import resources
from pathlib import Path

from actors import BadInput
from scenarios.config import catalog
from scenarios.files.output import create_files


def write_starter_files(name: Path) -> Path:
    """Write NAME.py and NAME.toml, which are the secure sum's, and return the scenario's path."""
    stem = name.name.removesuffix(".py").removesuffix(".toml")
    if not re.fullmatch(r"\w[\w-]*", stem):
        raise BadInput(f"{stem!r} is not a valid name. Use letters, digits, - and _.")
    code = resources.files("protocols.lessons").joinpath("secure_sum.py").read_text("utf-8")
    scenario = catalog.list_bundled_scenarios()["secure-sum"].read_text("utf-8")
    code_path, scenario_path = name.with_name(f"{stem}.py"), name.with_name(f"{stem}.toml")
    scenario = scenario.replace('"secure-sum"', f'"{stem}.py:protocol"')
    for party in ("bob", "carol"):  # an edited protocol may leak to any party, not only to alice
        scenario += f'\n[[adversary]]\ncorrupts = ["{party}"]\n'
    files = {code_path: code.encode(), scenario_path: scenario.encode()}
    if existing_path := next(filter(os.path.lexists, files), None):
        raise BadInput(f"{existing_path} exists already. Choose another name, or move it.")
    create_files(files)
    return scenario_path
