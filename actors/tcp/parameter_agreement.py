"""The terms on which a host and its peers must agree."""

from collections import Counter
from collections.abc import Mapping


class ParameterAgreement:
    """A term that this host cannot know, as a server the columns, is that of the peers present."""

    def __init__(self, local_name: str, terms: Mapping[str, str]) -> None:
        self._local_name, self._terms, self._reference_counts = (
            local_name,
            dict(terms),
            Counter(terms.keys()),
        )

    def describe_mismatch(self, peer: str, terms: Mapping[str, str]) -> str | None:
        """Describe the terms that differ, identically at both hosts, or return None."""
        (first, ours), (second, theirs) = sorted(
            {self._local_name: self._terms, peer: terms}.items()
        )
        keys = sorted(key for key in ours.keys() & theirs.keys() if ours[key] != theirs[key])
        differences = [
            f"{key} is {ours[key][:200]} at {first} and {theirs[key][:200]} at {second}"
            for key in keys[:10]
        ]
        return f"The parties disagree: {'; '.join(differences)}." if differences else None

    def add_peer_terms(self, terms: Mapping[str, str]) -> None:
        self._terms.update(terms)
        self._reference_counts.update(terms.keys())

    def remove_peer_terms(self, terms: Mapping[str, str]) -> None:
        self._reference_counts.subtract(terms.keys())
        for key in (key for key in terms if not self._reference_counts[key]):
            del self._terms[key]
