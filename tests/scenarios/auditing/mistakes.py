"""Protocols with one mistake each. `fixed=True` repairs it, and the coalition is always bob."""

import hashlib
from typing import NamedTuple

import gmpy2
import numpy as np

from actors import Protocol, Tape
from protocols.crypto.paillier import PrivateKey, PublicKey
from protocols.lessons.curve import scalar
from protocols.lessons.oracle import BLOCK, pad
from protocols.toolbox import G, Point

P = 2**61 - 1
SAFE_PRIME = next(
    2 * q + 1 for q in range(2**80 + 1, 2**81, 2) if gmpy2.is_prime(q) and gmpy2.is_prime(2 * q + 1)
)
ORDER = SAFE_PRIME // 2
MISTAKES = {}


class Mistake(NamedTuple):
    protocol: Protocol
    inputs: dict
    labels: str  # the evidence must name one of these messages


def hash_parts(*parts):
    return hashlib.sha256(repr(parts).encode()).digest()


def hash_to_integer(*parts):
    return int.from_bytes(hash_parts(*parts))


def draw_lists(length, low=2, high=250):
    return lambda tape: [low + tape.below(high - low) for _ in range(length)]


def register_message(domain, example):
    """alice sends bob `build_message(x, tape, fixed)`, a value and its modulus."""

    def add_mistake(build_message):
        async def run_alice(me, x, *, fixed=False):
            value, mod = build_message(x, me.tape, fixed)
            await me.send("bob", "masked", value, mod=mod)

        async def run_bob(me):
            await me.recv("alice", "masked")

        protocol = Protocol(
            {"alice": run_alice, "bob": run_bob},
            ideal=lambda _: None,
            domain=lambda: {"alice": domain},
        )
        MISTAKES[build_message.__name__] = Mistake(protocol, {"alice": example}, "masked")

    return add_mistake


@register_message(range(2, 1000), 5)
def hash_with_public_salt(x, tape, fixed):
    salt, key = tape.bytes(16), tape.bytes(16)
    return hash_parts(salt, x, key if fixed else b"") + salt, None


@register_message(range(2, 1000), 5)
def derive_mask_from_session_id(x, tape, fixed):
    session, mask = tape.bits(128), tape.bits(64)
    masked = (x + (mask if fixed else hash_to_integer(session))) % 2**64
    return (masked, session.to_bytes(16)), 2**64


@register_message(draw_lists(3), [5, 6, 7])
def expand_public_seed(x, tape, fixed):
    seed, secret_seed = tape.bytes(16), tape.bytes(16)
    return (seed, Tape(secret_seed if fixed else seed).words(3) + np.array(x, np.uint64)), None


@register_message(lambda tape: tape.words(3000, 8), np.zeros(3000, np.uint64))
def leave_one_element_bare(x, tape, fixed):
    masks = tape.words(3000, 32)
    masks[1717] *= np.uint64(fixed)
    return x + masks, 2**32


@register_message(lambda tape: tape.words(2000, 8), np.zeros(2000, np.uint64))
def make_one_mask_a_sum_of_two(x, tape, fixed):
    first, second = tape.words(1000), tape.words(1000)
    masks = np.concatenate([first, second])
    if not fixed:
        masks[1500:1501] = first[33:34] + second[700:701]
    return x + masks, None


@register_message(draw_lists(3), [5, 6, 7])
def make_one_derived_mask_a_sum_of_two(x, tape, fixed):
    a, b, c = map(int, Tape(tape.bytes(16)).words(3))
    return [(v + m) % 2**64 for v, m in zip(x, [a, b, c if fixed else a + b], strict=True)], 2**64


@register_message(range(2, 1000), 5)
def mask_with_public_product(x, tape, fixed):
    a, b, c = (tape.below(P) for _ in range(3))
    return [(x + (c if fixed else a * b)) % P, a, b], P


@register_message(draw_lists(2), [5, 6])
def reuse_mask_with_public_factors(x, tape, fixed):
    a, b, r, s = (tape.below(P) for _ in range(4))
    return [a, b, (x[0] + a * r) % P, (x[1] + b * (s if fixed else r)) % P], P


@register_message(range(2, 1000), 5)
def draw_nonzero_coefficient(x, tape, fixed):
    p = 2**31 - 1
    return (x + 3 * (tape.below(p) if fixed else 1 + tape.below(p - 1))) % p, p


@register_message(range(2, 40000), 5)
def reduce_mask_with_bias(x, tape, fixed):
    return (x + tape.bits(64 if fixed else 32) % 50021) % 50021, 50021


@register_message(range(2, 256), 5)
def compose_short_mask_from_bytes(x, tape, fixed):
    return x + int.from_bytes(tape.bytes(6 if fixed else 3)), 2**64


@register_message(range(2, 256), 5)
def reveal_short_mask_in_difference(x, tape, fixed):
    blind = tape.below(P)
    return [(x + tape.bits(50 if fixed else 24) + blind) % P, blind], P


@register_message(range(2, 1000), 5)
def multiply_over_the_integers(x, tape, fixed):
    return (x * (1 + tape.below(P - 1)) % P, P) if fixed else (x * tape.bits(64), 2**80)


@register_message(draw_lists(2), [5, 6])
def reuse_multiplicative_mask(x, tape, fixed):
    r, s = (1 + hash_to_integer(tape.bytes(16)) % (P - 1) for _ in range(2))
    return [x[0] * r % P, x[1] * (s if fixed else r) % P], P


@register_message(draw_lists(8, 97, 123), [97] * 8)
def repeat_xor_key(x, tape, fixed):
    key = hash_parts(tape.bytes(16))[: 8 if fixed else 4]
    return bytes(value ^ key[index % len(key)] for index, value in enumerate(x)), None


@register_message(range(2, 1000), 5)
def mask_with_a_square(x, tape, fixed):
    public_key, nonce = pow(4, tape.below(ORDER), SAFE_PRIME), tape.below(ORDER)
    masked = (x * x if fixed else x) * pow(public_key, nonce, SAFE_PRIME) % SAFE_PRIME
    return [public_key, pow(4, nonce, SAFE_PRIME), masked], SAFE_PRIME


@register_message(draw_lists(2), [5, 6])
def correlate_hashed_masks(x, tape, fixed):
    seed = tape.bytes(16)
    mask, noise = hash_to_integer(seed), hash_to_integer(seed, 1) % (2**32 if fixed else 64)
    return [(x[0] + mask) % 2**32, (x[1] + mask + noise) % 2**32], 2**32


@register_message(range(2, 1000), 5)
def expand_short_seed(x, tape, fixed):
    seed, session = tape.bits(128 if fixed else 7), tape.bytes(8)
    return (session, (x + hash_to_integer(seed)) % 2**64), 2**64


@register_message(range(2, 2**32), 5)
def skip_mask_on_literal(x, tape, fixed):
    mask = tape.bits(32)
    if x == 31337 and not fixed:
        mask = 0
    return (x + mask) % 2**32, 2**32


@register_message(draw_lists(3, 0, 10**6), [5, 6, 7])
def shorten_mask_on_nested_condition(x, tape, fixed):
    bits = 64
    if x[0] == 4242:
        bits = 63 + 1
        if x[2] == 777 and not fixed:
            bits = 40
    return (x[1] + tape.bits(bits)) % 2**64, 2**64


@register_message(draw_lists(4, 0, 10**6), [5, 6, 7, 8])
def cache_masks_by_value(x, tape, fixed):
    keys = range(len(x)) if fixed else x
    masks = {key: tape.below(P) for key in keys}
    return [(value + masks[key]) % P for key, value in zip(keys, x, strict=True)], P


@register_message(draw_lists(2), [5, 6])
def reuse_curve_nonce(x, tape, fixed):
    key, r, s = scalar(tape) * G, scalar(tape), scalar(tape)
    return [key, r * G, r * key - x[0] * G, (s if fixed else r) * key - x[1] * G], None


@register_message(range(2, 1000), 5)
def encrypt_with_nonce_one(x, tape, fixed):
    key = PrivateKey.generate(tape, 128).public
    ciphertext = key.encrypt(x, tape) if fixed else key.encrypt_trivially(x)
    return (key, ciphertext.without_rerandomization()), None


@register_message(range(2, 1000), 5)
def scale_difference_by_a_square(x, tape, fixed):
    factor, offset = pow(1 + tape.below(P - 1), 1 if fixed else 2, P), tape.below(P)
    return [(factor * x + offset) % P, offset], P


@register_message(range(2, 1000), 5)
def mask_with_a_cube(x, tape, fixed):
    return x * pow(1 + tape.below(P - 1), 1 if fixed else 3, P) % P, P


@register_message(range(2, 100_000), 5)
def scale_hashed_mask(x, tape, fixed):
    return x + (1 if fixed else 125) * (hash_to_integer(tape.bytes(16)) % 2**60), 2**80


@register_message(range(2, 1000), 5)
def mask_with_product_of_hashes(x, tape, fixed):
    a, b, c = (hash_to_integer(tape.bytes(16)) % P for _ in range(3))
    return [a, b, (x + (c if fixed else a * b)) % P], P


@register_message(lambda tape: tape.sample(100, 1 + tape.below(2)), [5])
def pad_points_with_random_bytes(x, tape, fixed):
    point_count = 2 if fixed else len(x)
    points = [(scalar(tape) * G).encoded for _ in range(point_count)]
    return sorted(points + [tape.bytes(32) for _ in range(2 - point_count)]), None


@register_message(range(2, 256), 5)
def add_public_hash_to_short_mask(x, tape, fixed):
    salt, mask = tape.bytes(16), tape.bits(48 if fixed else 24)
    return ((x + mask + hash_to_integer(salt)) % 2**64, salt), 2**64


def register_protocol(label, inputs, ideal, domain):
    def add_mistake(build_roles):
        protocol = Protocol(build_roles(), ideal=ideal, domain=lambda: domain)
        MISTAKES[build_roles.__name__] = Mistake(protocol, inputs, label)

    return add_mistake


@register_protocol("masked", {"alice": 5, "bob": 90210}, lambda _: None, range(2**32))
def mask_difference_multiplicatively():
    async def run_alice(me, x, *, fixed=False):
        difference = x - await me.recv("bob", "query")
        masked = difference * (1 + me.tape.below(P - 1)) + (me.tape.below(P) if fixed else 0)
        await me.send("bob", "masked", masked % P, mod=P)

    async def run_bob(me, y):
        await me.send("alice", "query", y, mod=2**32)
        await me.recv("alice", "masked")

    return {"alice": run_alice, "bob": run_bob}


@register_protocol("left right", {"alice": 5}, lambda _: None, {"alice": range(2, 1000)})
def order_sends_by_secret():
    async def run_alice(me, x, *, fixed=False):
        for label in ("left", "right")[:: 1 if fixed or x % 2 else -1]:
            await me.send("bob", label, me.tape.bytes(16))

    async def run_bob(me):
        await me.recv("alice", "left")
        await me.recv("alice", "right")

    return {"alice": run_alice, "bob": run_bob}


@register_protocol(
    "theirs",
    {"alice": [11, 500, 77], "bob": [77, 901, 4]},
    lambda inputs: {"bob": len(set(inputs["alice"]) & set(inputs["bob"]))},
    lambda tape: tape.sample(100_000, 3),
)
def omit_shuffle_in_intersection():
    def blind_elements(elements, exponent):
        return [pow(hash_to_integer(e), 2 * exponent, SAFE_PRIME) for e in elements]

    async def run_alice(me, elements, *, fixed=False):
        exponent = 1 + me.tape.below(ORDER - 1)
        returned = [pow(v, exponent, SAFE_PRIME) for v in await me.recv("bob", "blinded")]
        await me.send("bob", "returned", sorted(returned), mod=SAFE_PRIME)
        own = blind_elements(elements, exponent)
        await me.send("bob", "theirs", sorted(own) if fixed else own, mod=SAFE_PRIME)

    async def run_bob(me, elements):
        exponent = 1 + me.tape.below(ORDER - 1)
        await me.send("alice", "blinded", blind_elements(elements, exponent), mod=SAFE_PRIME)
        returned, theirs = await me.recv("alice", "returned"), await me.recv("alice", "theirs")
        return len({pow(v, exponent, SAFE_PRIME) for v in theirs} & set(returned))

    return {"alice": run_alice, "bob": run_bob}


@register_protocol(
    "boxes",
    {"alice": [7, 9], "bob": 1},
    lambda inputs: {"bob": inputs["alice"][inputs["bob"]]},
    {"alice": draw_lists(2), "bob": [0, 1]},
)
def let_receiver_choose_the_base_point():
    async def run_alice(me, pair):
        base, key = map(Point, await me.recv("bob", "keys"))
        r = scalar(me.tape)
        boxes = [v ^ pad((r * k).encoded) for v, k in zip(pair, [key, base - key], strict=True)]
        await me.send("bob", "boxes", (r * G, boxes), mod=BLOCK)

    async def run_bob(me, choice, *, fixed=False):
        base, k = Point.from_hash("base") if fixed else scalar(me.tape) * G, scalar(me.tape)
        await me.send("alice", "keys", [base, base - k * G if choice else k * G])
        point, boxes = await me.recv("alice", "boxes")
        return boxes[choice] ^ pad((k * Point(point)).encoded)

    return {"alice": run_alice, "bob": run_bob}


@register_protocol("ciphertext", {"alice": 5}, lambda _: None, {"alice": range(2, 1000)})
def encrypt_deterministically_for_third_party():
    async def run_carol(me):
        await me.broadcast("key", PrivateKey.generate(me.tape, 128).public.n, mod=2**128)

    async def run_alice(me, x, *, fixed=False):
        n = await me.recv("carol", "key")
        padded = x + (me.tape.bits(100) << 10 if fixed else 0)
        await me.send("bob", "ciphertext", pow(padded, 65537, n), mod=2**128)

    async def run_bob(me):
        await me.recv("carol", "key")
        await me.recv("alice", "ciphertext")

    return {"alice": run_alice, "bob": run_bob, "carol": run_carol}


@register_protocol("product", {"alice": 5}, lambda _: None, {"alice": range(2, 200)})
def omit_rerandomization_of_product():
    async def run_alice(me, weight, *, fixed=False):
        key = PrivateKey.generate(me.tape, 128).public
        await me.send("bob", "key", key)
        product = key.ciphertexts(await me.recv("bob", "factor")) * weight + me.tape.below(key.n)
        await me.send("bob", "product", product if fixed else product.without_rerandomization())

    async def run_bob(me):
        key = PublicKey.from_wire(await me.recv("alice", "key"))
        await me.send("alice", "factor", key.encrypt(3, me.tape))
        await me.recv("alice", "product")

    return {"alice": run_alice, "bob": run_bob}


@register_protocol("product", {"alice": 5}, lambda _: None, {"alice": range(2, 200)})
def add_short_mask_under_encryption():
    async def run_alice(me, weight, *, fixed=False):
        key = PublicKey.from_wire(await me.recv("bob", "key"))
        product = key.ciphertexts(await me.recv("bob", "factor")) * weight
        await me.send("bob", "product", product + me.tape.bits(52 if fixed else 30))

    async def run_bob(me):
        key = PrivateKey.generate(me.tape, 128)
        await me.send("alice", "key", key.public)
        await me.send("alice", "factor", key.encrypt(3, me.tape))
        key.decrypt(key.public.ciphertexts(await me.recv("alice", "product")))

    return {"alice": run_alice, "bob": run_bob}
