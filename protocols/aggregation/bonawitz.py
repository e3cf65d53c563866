"""The server learns the sum of the rows of the clients who stayed, and who they are.

Bonawitz et al., "Practical Secure Aggregation for Privacy-Preserving Machine Learning" (2017),
Figure 4, in its semi-honest form: no signatures, and no ConsistencyCheck round. It is private
against the server with fewer than `threshold` clients, and finishes if `threshold` clients do.

Client u sends y_u = x_u + PRG(b_u) + Σ_v p_uv. The pairwise masks p_uv cancel in the sum, except
those with a client who dropped out, which the server recomputes from shares of that client's key.
The self mask PRG(b_u) hides a y_u that arrives after that. Seven rounds, with O(n + l) bytes for
each of n clients and l columns. U1 ⊇ U2 ⊇ U3 are the clients who completed each step.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from actors import Abort, InputParties, Outputs, Party, Protocol, Sizes, note
from protocols.aggregation.plan import CLIENT, SERVER, AggregationPlan, plan_aggregation
from protocols.aggregation.primitives import (
    CIPHERTEXT_BYTES,
    FIELD,
    KEY_BYTES,
    KeyPair,
    compute_pairwise_mask,
    compute_self_mask,
    decrypt_shares,
    encrypt_shares,
)
from protocols.dataset.dataset import PointArray

Inputs = Mapping[str, Any]


async def run_client(me: Party, rows: PointArray, *, plan: AggregationPlan) -> None:
    plan.schema.partition.check_input(me.name, rows, plan.schema.encoding.ranges)
    u = plan.schema.partition.parties.index(me.name) + 1

    with me.span("advertise keys"):
        c, s = KeyPair(FIELD.draw(me.tape)), KeyPair(FIELD.draw(me.tape))  # cipher and mask keys
        await me.send(SERVER, "keys", c.public + s.public)

    with me.span("share keys"):
        u1 = plan.decode_records(await me.recv(SERVER, "key list"), 2 * KEY_BYTES)
        plan.check_threshold(u1, "key list")
        if u1.get(u) != c.public + s.public or len(set(u1.values())) < len(u1):
            raise Abort("the key list lacks this client's keys, or repeats a client's")
        b = FIELD.draw(me.tape)
        s_shares, b_shares = plan.sharing.share(s.secret, me.tape), plan.sharing.share(b, me.tape)
        keys = {v: c.agree_on_key(u1[v][:KEY_BYTES]) for v in u1 if v != u}
        outgoing = {v: encrypt_shares(keys[v], u, v, (s_shares[v], b_shares[v])) for v in keys}
        await me.send(SERVER, "shares", plan.encode_records(outgoing))

    with me.span("masked input"):
        incoming = plan.decode_records(await me.recv(SERVER, "routed shares"), CIPHERTEXT_BYTES)
        if not incoming.keys() <= keys.keys():
            raise Abort("the server routed shares from a client who is not in the key list")
        u2 = {v: decrypt_shares(keys[v], v, u, incoming[v]) for v in incoming}
        note("decrypted shares", list(u2.values()), mod=FIELD.p)
        u2[u] = s_shares[u], b_shares[u]
        plan.check_threshold(u2, "routed shares")
        y = rows.sum(axis=0).astype(np.uint64) + compute_self_mask(b, plan.length)
        for v in incoming:
            y += compute_pairwise_mask(u, s, v, u1[v][KEY_BYTES:], plan.length)
        await me.send(SERVER, "masked", y, mod=plan.modulus)

    with me.span("unmasking"):
        u3 = set(plan.decode_set(await me.recv(SERVER, "survivors")))
        plan.check_threshold(u3, "survivors")
        if u not in u3 or not u3 <= u2.keys():
            raise Abort("the survivors lack this client, or include one who shared no keys")
        # One share for each v, and only once: s_v and b_v together would reveal x_v.
        shares = [b_v if v in u3 else s_v for v, (s_v, b_v) in sorted(u2.items())]
        await me.send(SERVER, "unmasking", shares, mod=FIELD.p)


async def run_server(me: Party, *, plan: AggregationPlan) -> dict[str, Any]:
    names = plan.clients

    async def collect_messages(label: str, clients: Collection[int]) -> dict[int, Any]:
        senders = [names[u] for u in clients]
        arrived = await me.gather_available(label, senders=senders, timeout=plan.timeout)
        messages = {u: arrived[names[u]] for u in clients if names[u] in arrived}
        plan.check_threshold(messages, label)
        return messages

    with me.span("advertise keys"):
        u1 = await collect_messages("keys", names)

    with me.span("share keys"):
        await me.broadcast("key list", plan.encode_records(u1), to=[names[u] for u in u1])
        messages = await collect_messages("shares", u1)
        u2 = {u: plan.decode_records(messages[u], CIPHERTEXT_BYTES) for u in messages}
        if any(u2[u].keys() != u1.keys() - {u} for u in u2):
            raise Abort("a client did not send shares for exactly the others in the key list")

    with me.span("masked input"):
        for v in u2:
            routed = {u: u2[u][v] for u in u2 if u != v}
            await me.send(names[v], "routed shares", plan.encode_records(routed))
        u3 = await collect_messages("masked", u2)

    with me.span("unmasking"):
        await me.broadcast("survivors", plan.encode_set(u3), to=[names[u] for u in u3])
        answers = list((await collect_messages("unmasking", u3)).items())[: plan.threshold]
        total = np.zeros(plan.length, np.uint64)
        for index, u in enumerate(u2):
            secret = plan.sharing.reconstruct({v: shares[index] for v, shares in answers})
            if u in u3:
                y = (u3[u] - compute_self_mask(secret, plan.length)) & (plan.modulus - 1)
                note("without self mask", y, mod=plan.modulus)
                total += y
            else:
                s = KeyPair(secret)
                for v in u3:  # p_uv cancels the p_vu in y_v
                    total += compute_pairwise_mask(u, s, v, u1[v][KEY_BYTES:], plan.length)
    return {"sum": (total & (plan.modulus - 1)).tolist(), "included": [names[u] for u in u3]}


def compute_ideal_sum(inputs: Inputs, *, plan: AggregationPlan) -> dict[str, Any]:
    """`inputs` lacks the clients who dropped out before their masked input arrived."""
    included = [name for name in plan.clients.values() if name in inputs]
    if len(included) < plan.threshold:
        return {SERVER: None}
    total = np.concatenate([inputs[name] for name in included]).sum(axis=0)
    return {SERVER: {"sum": total.tolist(), "included": included}}


def report_sum(outputs: Inputs, *, plan: AggregationPlan) -> dict[str, Any]:
    if (output := outputs.get(SERVER)) is None:
        return {}
    row_slices = map(plan.schema.partition.get_row_slice, output["included"])
    row_count = sum(rows.stop - rows.start for rows in row_slices)
    return {
        "sum": plan.schema.encoding.decode_sum(output["sum"], row_count),
        "row_count": row_count,
        "excluded": [name for name in plan.clients.values() if name not in output["included"]],
    }


def generate_worlds(
    inputs: Inputs, corrupt: Collection[str], *, plan: AggregationPlan
) -> Iterator[tuple[Inputs, Inputs]]:
    """Yield pairs with equal sums, in which the largest row moves between two honest clients."""
    honest = [name for name in plan.clients.values() if name not in corrupt]
    zeros = {name: np.zeros_like(inputs[name]) for name in honest}

    def create_world(owner: str) -> Inputs:
        return zeros | {owner: np.vstack([plan.schema.encoding.ranges, zeros[owner][1:]])}

    for other in honest[1:]:
        yield create_world(honest[0]), create_world(other)


secure_aggregation = Protocol(
    {SERVER: run_server, CLIENT: run_client},
    name="secure-aggregation",
    plan=plan_aggregation,
    public=("clients", "threshold", "timeout"),
    ideal=compute_ideal_sum,
    report=report_sum,
    worlds=generate_worlds,
    input_parties=InputParties(CLIENT, count="clients"),
    sizes=Sizes(scaled=["clients"], row_thresholds=["clients", "threshold"]),
    outputs=Outputs(per_row=()),
)
