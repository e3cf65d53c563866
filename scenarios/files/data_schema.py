"""The [data] table of a scenario."""

from typing import Annotated, Literal, cast

from msgspec import Meta, Struct

from actors.errors import BadInput
from protocols.dataset.fixed_point import MAX_DECIMALS, Bounds, Scale, to_decimal
from protocols.dataset.limits import MAX_COLUMNS
from protocols.dataset.table import EncodingSettings
from protocols.dataset.table_layout import JoinRules

Number = int | float
ColumnKey = str | Annotated[int, Meta(ge=0)]


class DataSpec(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Where the points come from, and how they become integers."""

    file: Annotated[
        str | None, Meta(description="A table of points. Without one, blobs are generated.")
    ] = None
    files: Annotated[
        Annotated[tuple[str, ...], Meta(min_length=2, max_length=16)] | None,
        Meta(
            description="A table for each holder.",
            extra={
                "give": "a list of 2 to 16 files, one for each holder. "
                "To split one table among the holders, use data.file"
            },
        ),
    ] = None
    sheet: Annotated[
        ColumnKey | None, Meta(description="A workbook's sheet, by name or by position from 0.")
    ] = None
    columns: Annotated[
        Annotated[tuple[ColumnKey, ...], Meta(min_length=1, max_length=MAX_COLUMNS)] | None,
        Meta(
            description="The features, by name or by position from 0.",
            extra={"give": 'a list such as ["x", "y"]'},
        ),
    ] = None
    id: Annotated[
        ColumnKey | None, Meta(description="A column that names the rows, and is no feature.")
    ] = None
    missing: Annotated[
        Literal["error", "drop"],
        Meta(description="What to do with a row in which some feature is not a finite number."),
    ] = "error"
    totals: Annotated[
        Literal["drop", "keep"] | None,
        Meta(description="What to do with a row that looks like a total of the others."),
    ] = None
    decimals: Annotated[
        Annotated[int, Meta(ge=-MAX_DECIMALS, le=MAX_DECIMALS)] | None,
        Meta(description="The decimal places to keep. Public."),
    ] = None
    bounds: Annotated[
        tuple[Number | tuple[Number, Number], ...] | None,
        Meta(
            description="[low, high] for all features, or one such pair for each. Public.",
            extra={"give": "[low, high], or a list of such pairs"},
        ),
    ] = None
    scale: Annotated[
        Scale,
        Meta(
            description='"bounds" maps the bounds of each feature to [0, 1]. "standard" gives each '
            "mean 0 and variance 1 over all parties' rows."
        ),
    ] = "none"
    outside_bounds: Annotated[
        Literal["error", "clip"],
        Meta(description='"clip" replaces a value outside the bounds by the nearer bound.'),
    ] = "error"
    seed: Annotated[int, Meta(ge=0, description="Chooses the generated blobs.")] = 0

    format: Annotated[
        Literal["text", "xlsx", "npy", "parquet", "arff", "lrn"] | None,
        Meta(description="The file's format, if its extension does not tell it."),
    ] = None
    delimiter: Annotated[
        Literal[",", ";", "\t", " ", "|"] | None,
        Meta(description="What separates cells. A space stands for any run of spaces and tabs."),
    ] = None
    decimal_mark: Annotated[
        Literal[".", ","] | None, Meta(description="What comes before a number's fraction.")
    ] = None
    header: Annotated[
        bool | None, Meta(description="Whether the table's first row names the columns.")
    ] = None
    comments: Annotated[
        bool | None, Meta(description="Whether a line that starts with # or the like is a comment.")
    ] = None
    skip_lines: Annotated[
        Annotated[int, Meta(ge=0, le=10**6)] | None,
        Meta(description="The number of lines above the table."),
    ] = None
    encoding: Annotated[
        str | None, Meta(description='The text encoding of the file, such as "cp1252".')
    ] = None

    @property
    def encoding_settings(self) -> EncodingSettings:
        clips_values = self.outside_bounds == "clip"
        return EncodingSettings(self.get_column_bounds, self.decimals, self.scale, clips_values)

    def build_join_rules(self, partition: str | None, join: str | None) -> JoinRules:
        return JoinRules(partition or "rows", join, self.columns, self.id, self.missing)

    def get_column_bounds(self, l: int) -> tuple[Bounds, ...] | None:
        """The stated bounds as one pair for each of l features."""
        if self.bounds is None:
            return None
        is_pair = [isinstance(item, tuple | list) for item in self.bounds]
        pairs = cast(list[tuple[Number, ...]], list(self.bounds) if any(is_pair) else [self.bounds])
        if len(set(is_pair)) != 1 or any(len(pair) != 2 for pair in pairs):
            raise BadInput("data.bounds must be [low, high], or a list of such pairs.")
        if len(pairs) not in (1, l):
            raise BadInput(
                f"data.bounds has {len(pairs)} pairs, but l = {l}. "
                "Give one pair for all features, or one for each."
            )
        return tuple((to_decimal(low), to_decimal(high)) for low, high in pairs) * (l // len(pairs))
