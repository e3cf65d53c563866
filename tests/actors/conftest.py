from dataclasses import replace

import pytest
import trio

import actors
from actors.tcp import certificates, host, listener
from actors.tcp.host_config import Endpoint, HostConfig, HostInfo
from actors.tcp.records import Hello
from actors.tcp.trace_merge import merge_traces, select_root_cause


class Loopback:
    """Hosts in this process, on real sockets that it opens."""

    def __init__(self, directory):
        self.directory, self.hosts, self.listeners, self.logs = directory, {}, {}, []

    def create_certificate(self, name, days=1):
        for suffix, pem in zip(
            (".pem", ".key"), certificates.generate_certificate(name, days), strict=True
        ):
            (self.directory / name).with_suffix(suffix).write_bytes(pem)
        return certificates.convert_pem_to_der((self.directory / f"{name}.pem").read_bytes())

    async def add_hosts(self, *names, is_transient=False):
        for name in names:
            address = None
            if not is_transient:
                self.listeners[name] = await listener.open_listeners(Endpoint("127.0.0.1", 0))
                address = Endpoint(*self.listeners[name][0].socket.getsockname())
            self.hosts[name] = HostInfo(self.create_certificate(name), address, is_transient)

    def create_config(self, name, **changes):
        files = self.directory / f"{name}.pem", self.directory / f"{name}.key"
        return replace(HostConfig(name, dict(self.hosts), *files, startup_timeout=30), **changes)

    async def run_host(self, name, job, *, terms=None, config=None, **options):
        """The host's outcome, or its error."""
        assignment = host.HostAssignment(
            {name: job}, {item: item for item in self.hosts}, **options
        )
        listeners, hello = self.listeners.pop(name, []), Hello(dict(terms or {}), b"")
        try:
            return await host.run_host(
                config or self.create_config(name),
                listeners,
                hello,
                lambda _: assignment,
                self.logs.append,
            )
        except (actors.RunFailed, actors.BadInput) as error:
            return error

    async def run_concurrently(self, *runs):
        results = [None] * len(runs)

        async def store_result(index):
            results[index] = await runs[index]

        async with trio.open_nursery() as nursery:
            for index in range(len(runs)):
                nursery.start_soon(store_result, index)
        return results

    async def run_roles(self, roles, *, seed=None, watch=(), faults=()):
        self.hosts.clear()
        await self.add_hosts(*roles)
        outcomes = await self.run_concurrently(
            *(
                self.run_host(name, job, seed=seed, watch={name} & {*watch}, faults=faults)
                for name, job in roles.items()
            )
        )
        if errors := [item for item in outcomes if isinstance(item, Exception)]:
            raise select_root_cause(errors)
        outputs = {name: value for item in outcomes for name, value in item.outputs.items()}
        views = {name: view for item in outcomes for name, view in item.views.items()}
        return actors.Run(outputs, merge_traces(outcomes), views)


@pytest.fixture
def loopback(tmp_path):
    return Loopback(tmp_path)


@pytest.fixture(params=["memory", "tcp"])
def run_roles(request, loopback):
    return actors.run if request.param == "memory" else loopback.run_roles
