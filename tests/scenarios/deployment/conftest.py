import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import scenarios


@pytest.fixture
def add_parties():
    """Append a [parties] table with free loopback ports to a scenario, and create its keys."""

    def add_parties(path, listening, others=()):
        text = path.read_text()
        with ExitStack() as stack:
            for name in listening:
                port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                text += f'\n[parties.{name}]\naddress = "127.0.0.1:{port}"\n'
        path.write_text(text + "".join(f"\n[parties.{name}]\n" for name in others))
        for name in (*listening, *others):
            scenarios.certs(path, name)

    return add_parties


@pytest.fixture
def run_parties():
    """Run each party in a thread with its own keywords, and return the results by party."""

    def run_parties(path, keywords):
        with ThreadPoolExecutor(len(keywords)) as pool:
            futures = {
                name: pool.submit(scenarios.party, path, name, wait=20, **options)
                for name, options in keywords.items()
            }
        return {name: future.result() for name, future in futures.items()}

    return run_parties
