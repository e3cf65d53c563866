"""Name a network for a finished run, in the words of a scenario's [network] table."""

import math
from collections.abc import Mapping
from typing import Any

from actors.metrics.network_model import NETWORK_PROFILES, Network, NetworkLink
from actors.metrics.trace import Trace
from scenarios.config.schema import NetworkSpec
from scenarios.config.validation import validate_value

NetworkLike = Network | str | Mapping[str, Any]

# Every message takes one second here, so time is counted in rounds.
UNIT_LATENCY_NETWORK = Network(NetworkLink(latency_ms=1000))


def resolve_network(network: NetworkLike, trace: Trace) -> Network:
    if isinstance(network, Network):
        return network
    keys = {"profile": network} if isinstance(network, str) else network
    spec: NetworkSpec = validate_value(
        dict(keys) if isinstance(keys, Mapping) else keys, NetworkSpec, "network"
    )
    return spec.build_network(dict.fromkeys(map(trace.get_family, trace.parties)))


def describe_network(network: Network) -> str:
    link = network.default
    limited = math.isfinite(link.bandwidth_mbps)
    bandwidth = f"{link.bandwidth_mbps:,g} Mbit/s" if limited else "unlimited bandwidth"
    text = f"{link.latency_ms:,g} ms one way, {bandwidth}"
    if network.links:
        return f"{text}, and some links of their own"
    return next(
        (f"{name} ({text})" for name in NETWORK_PROFILES if NETWORK_PROFILES[name] == link), text
    )
