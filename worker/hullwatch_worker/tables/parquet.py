"""Read Parquet as rows of text, unless a small file would unpack to a great deal."""

import contextlib
from collections.abc import Iterator
from typing import Any

import msgspec

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.tables.workbooks import cell_text

_BASE, _PER_BYTE = 64 << 20, 100
_CELL_BYTES = 2  # a run of equal cells takes next to no room, so each counts as this much


def check_unpacked(name: str, unpacked: int, packed: int) -> None:
    if unpacked > (limit := _BASE + _PER_BYTE * packed):
        raise HullwatchError(
            f"{name} would unpack to over {limit >> 20:,} MB, which is {_BASE >> 20} MB and "
            f"{_PER_BYTE} times its size; if it is sound, unpack it or save it as CSV"
        )


def parquet_rows(name: str, data: bytes) -> Iterator[tuple[str, ...]]:
    try:
        import pyarrow as arrow
        from pyarrow import parquet
    except ImportError:
        raise HullwatchError(f"{name} is Parquet, which needs hullwatch[parquet]") from None

    def texts(column: Any) -> list[str]:
        if arrow.types.is_dictionary(column.type):
            used = column.indices.drop_null().unique()
            known = dict(zip(used.to_pylist(), texts(column.dictionary.take(used)), strict=True))
            return [known.get(index, "") for index in column.indices.to_pylist()]
        if arrow.types.is_floating(column.type) and column.type.bit_width == 64:
            return ["" if cell is None else cell_text(cell) for cell in column.to_pylist()]
        with contextlib.suppress(arrow.ArrowNotImplementedError, arrow.ArrowInvalid):
            return [cell or "" for cell in column.cast(arrow.string()).to_pylist()]
        cells = column.to_pylist(maps_as_pydicts="strict")
        return ["" if cell is None else msgspec.json.encode(cell).decode() for cell in cells]

    try:
        about = parquet.read_metadata(arrow.BufferReader(data))
        check_unpacked(name, _unpacked(about), len(data))
        # As a dictionary, a long text that many rows have is held once.
        flat = [
            c.path for c in about.schema if c.physical_type == "BYTE_ARRAY" and c.path == c.name
        ]
        file = parquet.ParquetFile(arrow.BufferReader(data), metadata=about, read_dictionary=flat)
        yield tuple(file.schema_arrow.names)
        for batch in file.iter_batches(8192, use_threads=False):
            yield from zip(*map(texts, batch.columns), strict=True)
    except (arrow.ArrowException, OSError, KeyError, ValueError) as error:
        raise HullwatchError(f"{name} is not a whole Parquet file: {error}") from None


def _unpacked(about: Any) -> int:
    groups = map(about.row_group, range(about.num_row_groups))
    chunks = (group.column(j) for group in groups for j in range(group.num_columns))
    return sum(max(c.total_uncompressed_size, _CELL_BYTES * c.num_values) for c in chunks)
