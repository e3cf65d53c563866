"""The circuits of the oblivious ordering."""

import functools

from protocols.circuits import Circuit, Word
from protocols.circuits.integers import (
    constant,
    count_ones,
    less,
    less_log_depth,
    reduce_or,
    resize_word,
    select,
    subtract_mod,
)


@functools.cache
def build_distance_circuit(modulus: int, distance_bits: int, reach_bits: int) -> Circuit:
    """Build (u, r) -> min(u − r mod `modulus`, 2^`reach_bits` − 1)."""

    def build_gates(u: Word, r: Word) -> list[Word]:
        distance = subtract_mod(u, r, modulus)[:distance_bits]
        has_overflow = reduce_or(distance[reach_bits:])
        return [[has_overflow | bit for bit in resize_word(distance, reach_bits)]]

    return Circuit.build(build_gates, *[(modulus - 1).bit_length()] * 2)


@functools.cache
def build_tied_zeros_circuit(n: int) -> Circuit:
    """Build (tied, bits) -> which of `n` candidates are tied and have the bit 0."""

    def build_gates(tied: Word, bits: Word) -> list[Word]:
        return [[is_tied & ~bit for is_tied, bit in zip(tied, bits, strict=True)]]

    return Circuit.build(build_gates, n, n)


@functools.cache
def build_count_circuit(n: int, min_count: int) -> Circuit:
    """Build flags -> whether at least `min_count` of `n` flags are set."""
    threshold = constant(min_count, n.bit_length())
    return Circuit.build(lambda flags: [[~less(count_ones(flags), threshold)]], n)


@functools.cache
def build_radix_update_circuit(n: int) -> Circuit:
    """Build (digit, tied, zeros) -> the candidates that stay tied, and those that fall below."""

    def build_gates(digit: Word, tied: Word, zeros: Word) -> list[Word]:
        pairs = zip(tied, zeros, strict=True)
        still_tied = [zero ^ (digit[0] & is_tied) for is_tied, zero in pairs]
        return [still_tied, [digit[0] & zero for zero in zeros]]

    return Circuit.build(build_gates, 1, n, n)


@functools.cache
def build_select_circuit(bits: int) -> Circuit:
    """Build (condition, a, b) -> a if the condition is set, and otherwise b."""
    return Circuit.build(lambda condition, a, b: [select(condition[0], a, b)], 1, bits, bits)


@functools.cache
def build_clamp_circuit(infinity: int) -> Circuit:
    """Build value -> min(value, `infinity`) for a value of the same width as `infinity`."""
    max_value = constant(infinity, infinity.bit_length())
    return Circuit.build(
        lambda value: [select(less(value, max_value), value, max_value)], len(max_value)
    )


@functools.cache
def build_min_by_key_circuit(payload_bits: int, key_bits: int, *, is_ripple: bool) -> Circuit:
    """Build (a, b) -> the word whose high `key_bits` bits are smaller, and whether that is b.

    A tie goes to a. A ripple comparison has half the gates of one with logarithmic depth.
    """

    def build_gates(a: Word, b: Word) -> list[Word]:
        is_b_less = (less if is_ripple else less_log_depth)(b[payload_bits:], a[payload_bits:])
        return [select(is_b_less, b, a), [is_b_less]]

    return Circuit.build(build_gates, *[payload_bits + key_bits] * 2)


@functools.cache
def build_cluster_flags_circuit(reach_bits: int) -> Circuit:
    """Build (reach, core, cut) -> [starts a cluster, is in a cluster]."""

    def build_gates(reach: Word, core: Word, cut: Word) -> list[Word]:
        is_reached, is_core = ~less(cut, reach), ~less(cut, core)
        return [[is_core & ~is_reached, is_core | is_reached]]

    return Circuit.build(build_gates, reach_bits, reach_bits, reach_bits)
