"""Secret shares, and protocols on them."""
