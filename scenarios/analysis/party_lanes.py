"""Group any number of parties into the limited number of lanes of a diagram."""

from collections import Counter
from dataclasses import dataclass

from actors.metrics.trace import Trace
from actors.protocol import get_family_name

MAX_UNGROUPED_LANES = 6  # above this, numbered parties such as H1 to H16 share a lane
MAX_LANES = 10


@dataclass(frozen=True)
class PartyLanes:
    titles: list[str]
    lane_by_party: dict[str, int]


def assign_party_lanes(trace: Trace) -> PartyLanes:
    groups = {party: trace.get_family(party) for party in trace.parties}
    if len(set(groups.values())) > MAX_UNGROUPED_LANES:
        groups = {party: get_family_name(group) or "party" for party, group in groups.items()}
    names = list(dict.fromkeys(groups.values()))
    if len(names) > MAX_LANES:
        names[MAX_LANES - 1 :] = ["others"]
    lane_by_name = {name: lane for lane, name in enumerate(names)}
    lane_by_party = {
        party: lane_by_name.get(group, MAX_LANES - 1) for party, group in groups.items()
    }
    party_counts, party_by_lane = (
        Counter(lane_by_party.values()),
        {lane: party for party, lane in lane_by_party.items()},
    )
    titles = [
        f"{name} × {party_counts[lane]:,}"
        if party_counts[lane] > 1
        else party_by_lane.get(lane, name)
        for lane, name in enumerate(names)
    ]
    return PartyLanes(titles, lane_by_party)
