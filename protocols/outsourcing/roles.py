"""The roles with which every outsourced job starts: owners upload, and C and AS get shares."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from actors import Abort, BadInput, Forecast, InputParties, Instance, Party
from actors.errors import BadMessage
from protocols.dataset.dataset import PointArray, TableSchema
from protocols.encrypted.servers import AS, C
from protocols.outsourcing.paillier_upload import DEFAULT_KEY_BITS, PaillierUpload
from protocols.outsourcing.sealed_upload import SealedUpload
from protocols.outsourcing.upload import Upload, get_present_rows
from protocols.sharing.preprocessing.ot_based import OtPreprocessing
from protocols.sharing.values import Share

OWNERS = InputParties("DO", count="owners", is_transient=True)
UPLOAD_PARAMETERS = "owners", "min_owners", "upload", "key_bits"
MAX_LISTED_OWNERS = 10


class SharedRows(NamedTuple):
    group: OtPreprocessing
    points: Share  # the present owners' rows
    absent_owners: list[str]


async def run_owner(me: Party, rows: PointArray, *, upload: Upload) -> int:
    """Validate and upload `rows`, and return their number."""
    upload.ownership.check_input(me.name, rows, upload.ranges)
    await upload.send_rows(me, rows)
    return len(rows)


async def collect_shares(me: Party, upload: Upload) -> SharedRows:
    """Run as C or AS. Raise `Abort` if fewer than `upload.min_owners` owners are present."""
    key = await upload.publish_key(me) if me.name == C else None
    with me.span("base OT", phase="setup"):
        group = await OtPreprocessing.connect_parties(me, [C, AS])
    with me.span("upload"):
        uploads = await upload.receive_uploads(me) if me.name == AS else {}
        absent_owners = await _agree_on_absent_owners(me, upload, uploads)
        if me.name == AS:
            points = await upload.forward_uploads(me, uploads)
        else:
            points = await upload.decrypt_share(me, key, absent_owners)
    return SharedRows(
        group, points[get_present_rows(upload.ownership, absent_owners)], absent_owners
    )


async def _agree_on_absent_owners(
    me: Party, upload: Upload, uploads: Mapping[str, Any]
) -> list[str]:
    if upload.min_owners is None:
        return []
    owners = upload.ownership.parties
    if me.name == AS:
        is_absent = np.array([owner not in uploads for owner in owners])
        await me.send(C, "absent owners", is_absent)
    elif np.shape(is_absent := await me.recv(AS, "absent owners")) != (len(owners),):
        raise BadMessage(f"AS did not send one flag for each of the {len(owners)} owners")
    absent_owners = [owners[index] for index in np.flatnonzero(is_absent).tolist()]
    if (present_count := len(owners) - len(absent_owners)) < upload.min_owners:
        raise Abort(
            f"only {present_count} of {len(owners)} owners uploaded, but min_owners = "
            f"{upload.min_owners}. Absent: {_format_owners(absent_owners)}"
        )
    return absent_owners


@contextmanager
def abort_if_unplannable(absent_owners: list[str]) -> Iterator[None]:
    """Turn a `BadInput` from planning for the present rows into an `Abort` of both servers."""
    try:
        yield
    except BadInput as error:
        raise Abort(f"without {_format_owners(absent_owners)}, {error}") from None


def build_server_output(
    upload: Upload, absent_owners: list[str], result: Mapping[str, Any] | None
) -> dict[str, Any] | None:
    """Return a server's `result`, with "absent_owners" if the job permits any."""
    if upload.min_owners is None:
        return None if result is None else dict(result)
    return {**(result or {}), "absent_owners": absent_owners}


def build_ideal_outputs(
    upload: Upload, inputs: Mapping[str, Any], absent_owners: list[str], result: Mapping[str, Any]
) -> dict[str, Any]:
    """Return every party's output, given C's `result` on the present rows."""
    return {
        C: build_server_output(upload, absent_owners, result),
        AS: build_server_output(upload, absent_owners, None),
        **{owner: len(inputs[owner]) for owner in upload.ownership.parties if owner in inputs},
    }


def format_local_report(outputs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the report of AS or of one owner, running on its own machine.

    An owner's process succeeds only if AS has read all its records, so this is a receipt.
    """
    ((party, output),) = outputs.items()
    return dict(output) if party == AS else {"received_row_count": output}


def describe_upload(output: Mapping[str, Any]) -> Iterator[str]:
    if (row_count := output.get("received_row_count")) is not None:
        yield f"AS received this owner's rows ({row_count:,}). Nothing more is needed from it."
    if absent_owners := output.get("absent_owners"):
        yield f"The result excludes the rows of absent owners: {_format_owners(absent_owners)}."


def _format_owners(owners: Sequence[str]) -> str:
    listed, surplus = ", ".join(owners[:MAX_LISTED_OWNERS]), len(owners) - MAX_LISTED_OWNERS
    return f"{listed} and {surplus:,} more" if surplus > 0 else listed


def build_instance(
    schema: TableSchema, method: str | None, key_bits: int | None, min_owners: int | None
) -> Instance:
    """Return the part of the job that the upload needs. A stated `key_bits` selects Paillier."""
    ownership, ranges = schema.partition, schema.encoding.ranges
    owner_count = len(ownership.parties)
    if min_owners is not None and min_owners > owner_count:
        raise BadInput(
            f"min_owners = {min_owners} is more than the {owner_count} owners. "
            f"Choose 1 to {owner_count}."
        )
    method = method or ("sealed" if key_bits is None else "paillier")
    upload: Upload
    if method == "paillier":
        key_bits = key_bits or DEFAULT_KEY_BITS
        upload = PaillierUpload(ownership, ranges, min_owners, key_bits)
    elif key_bits is None:
        upload = SealedUpload(ownership, ranges, min_owners)
    else:
        raise BadInput(
            f'key_bits = {key_bits} is the size of a Paillier key, but upload = "sealed". '
            'Remove key_bits, or set upload = "paillier".'
        )
    return Instance(
        inputs={C: None, AS: None},
        public={
            "ownership": ownership,
            "upload": upload,
            "key_bits": key_bits,
            "encoding": schema.encoding,
        },
        resolved={"upload": method, "key_bits": key_bits},
        forecast=Forecast(
            upload.forecast_seconds(), 11e3 * owner_count + 100 * schema.row_count * len(ranges)
        ),
    )
