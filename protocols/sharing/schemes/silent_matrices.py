"""Two-party matrix products on BFV, for a factor that is large enough to repay its encryption."""

import numpy as np

from actors import Party
from actors.algorithm_choice import choose_algorithm
from actors.errors import JointBadInput
from protocols.crypto.matrix_bfv import MAX_RESULT_COUNT, MatrixParameters
from protocols.crypto.polynomial_ring import DEGREE
from protocols.sharing.bfv_product import EncryptedFactor
from protocols.sharing.schemes.additive import AdditiveShare
from protocols.sharing.schemes.additive_ot import find_blocks
from protocols.sharing.schemes.products import FactorUse
from protocols.sharing.schemes.shared_array import Array, Shared
from protocols.sharing.schemes.two_party_products import TwoPartyProducts

_OT_BITS = 64  # of an OT by SoftSpoken, on which `TwoPartyProducts` runs


class EncryptedShare(AdditiveShare, frozen=True, kw_only=True):
    factor: EncryptedFactor  # of the transpose, if this is a left factor


class EncryptedProducts(TwoPartyProducts):
    """Falls back on OT for a factor that `bind_factor` has not encrypted."""

    async def bind_factor(self, me: Party, matrix: Shared, use: FactorUse) -> Shared:
        local, right = matrix.local, self.transpose(matrix) if use.is_left else matrix
        parameters = MatrixParameters(use.vector_count, len(right), right.shape[1], matrix.bits)
        if self.optimize == "rounds" or not _is_encryption_preferred(parameters, use):
            return matrix
        blocks = find_blocks(right, slice(None), slice(None))
        factor = await EncryptedFactor.exchange_shares(
            me, self.link.peer, right.local.array, parameters, blocks
        )
        return matrix.with_local(EncryptedShare(local.array, local.owners, factor=factor))

    async def matmul(self, me: Party, x: Shared, y: Shared) -> Shared:
        if isinstance(y.local, EncryptedShare):
            product = await _multiply_encrypted(me, x.local.array, y.local.factor)
            return self.wrap_array(product, x.bits)
        if isinstance(x.local, EncryptedShare):
            product = await _multiply_encrypted(me, y.local.array.T, x.local.factor)
            return self.wrap_array(product.T, x.bits)
        return await super().matmul(me, x, y)

    async def sum_selected(self, me: Party, flags: Shared, y: Shared) -> Shared:
        if not isinstance(y.local, EncryptedShare):
            return await super().sum_selected(me, flags, y)
        numbers = await self.convert_bits(me, flags, y.bits)
        sums = await self.matmul(me, numbers, y)
        return sums.map(lambda *parts: np.column_stack(parts), numbers.sum(axis=1))


async def _multiply_encrypted(me: Party, left: Array, factor: EncryptedFactor) -> Array:
    """Both parties count every result of the run, so in any order of branches both stop."""
    result_count = me.storage.get(__name__, 0) + len(left) * factor.parameters.column_count
    me.storage[__name__] = result_count
    if result_count > MAX_RESULT_COUNT:
        raise JointBadInput(
            f"this run's BFV matrix products have more than {MAX_RESULT_COUNT:,} entries, the most "
            'that their noise flooding hides. Set optimize = "rounds", which multiplies by OT.'
        )
    return await factor.multiply_shared(me, left)


def _is_encryption_preferred(parameters: MatrixParameters, use: FactorUse) -> bool:
    """Return whether BFV sends fewer bits than OT in one direction, if used twice."""
    row_count, inner_size, column_count, bits = parameters
    if not all(parameters) or not parameters.is_supported:
        return False
    # A flag takes an OT and a correction. A number takes one correction for every three bits.
    term_bits = bits + _OT_BITS / min(column_count, 64) if use.has_bools else bits * bits / 7
    key_bits = parameters.secret_count * DEGREE * parameters.modulus_bits
    fixed_bits = key_bits / 2 + row_count * DEGREE * parameters.polynomial_bits
    entry_bits = parameters.modulus_bits / 2 + row_count * parameters.result_bits / inner_size
    return choose_algorithm(
        "BFV product",
        inner_size * column_count,
        lambda entry_count: entry_count * (row_count * term_bits - entry_bits) > fixed_bits,
    )
