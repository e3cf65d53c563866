"""Boolean circuits: written once, then run in the clear, garbled or on shares."""

from protocols.circuits.builder import Bit, Circuit, Word
from protocols.circuits.interpreter import evaluate_plaintext

__all__ = ["Bit", "Circuit", "Word", "evaluate_plaintext"]
