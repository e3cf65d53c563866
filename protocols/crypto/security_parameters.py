"""The security parameters. Nothing, not even an audit, lowers κ or σ."""

KAPPA = 128  # computational
SIGMA = 40  # statistical
SAFE_KEY_BITS = 2048  # of a Paillier modulus; a smaller one must be requested, and is flagged


def compute_mask_margin_bits(masked_value_count: int) -> int:
    """Return the extra bits of each mask that keep the total statistical distance below 2^−σ."""
    return SIGMA + (masked_value_count - 1).bit_length()
