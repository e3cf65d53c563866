"""What C and AS can do together: AS has every owner's ciphertexts, and C has the key."""

from collections.abc import Mapping

from actors.view import View
from protocols.dataset.dataset import PointArray
from protocols.outsourcing.upload import Upload


def recover_rows(views: Mapping[str, View], upload: Upload) -> PointArray:
    """Return every owner's encoded rows, from the two servers' views of either form."""
    return upload.recover_rows(views)
