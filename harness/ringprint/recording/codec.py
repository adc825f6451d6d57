"""One frame of a stream, to and from its stored form, as docs/internals/format.md has it."""

import threading

import numpy as np
import zstandard

from ringprint.recording.layout import Entries

PLAIN, COLUMNS = 0, 1
_FEW_ENTRIES = 64  # below this, columns cost more time than they save bytes
_zstd = threading.local()  # its contexts are costly to make, and not to be shared


def stored_limit(size: int) -> int:
    """The most that a frame of `size` bytes may take up."""
    return size + size // 64 + 1024


def encode(data: memoryview, entry_size: int) -> bytes:
    if not hasattr(_zstd, "compressor"):
        _zstd.compressor = zstandard.ZstdCompressor(level=1)
    if entry_size % 4 or len(data) < _FEW_ENTRIES * entry_size:
        return bytes([PLAIN]) + bytes(_zstd.compressor.compress(data))
    return bytes([COLUMNS]) + bytes(_zstd.compressor.compress(_to_columns(data, entry_size)))


def decode(stored: bytes, entries: int, entry_size: int) -> memoryview:
    """Raises ValueError unless `stored` holds exactly that many entries."""
    size = entries * entry_size
    if stored[:1] == bytes([PLAIN]):
        data = _decompress(stored[1:], size)
        if len(data) != size:
            raise ValueError("a frame is too short")
        return memoryview(data)
    if stored[:1] == bytes([COLUMNS]) and entry_size % 4 == 0:
        return _from_columns(_decompress(stored[1:], size + entry_size // 4), entries, entry_size)
    raise ValueError("a frame has an unknown method")


def _decompress(stored: bytes, limit: int) -> bytes:
    if not hasattr(_zstd, "decompressor"):
        _zstd.decompressor = zstandard.ZstdDecompressor()
    try:
        # The library allocates the declared size, and fails if the content is longer.
        if not 0 < zstandard.frame_content_size(stored) <= limit:
            raise ValueError("a frame declares an impossible size")
        return bytes(_zstd.decompressor.decompress(stored, allow_extra_data=False))
    except zstandard.ZstdError as error:
        raise ValueError(f"a frame cannot be decompressed ({error})") from None


def _to_columns(data: memoryview, entry_size: int) -> bytes:
    rows = np.frombuffer(data, "<i4").reshape(-1, entry_size // 4)
    widths, planes = bytearray(), []
    for column, is_constant in zip(rows.T, _constant_columns(rows), strict=True):
        if is_constant:
            widths.append(0)
            continue
        steps = column[1:] - column[:-1]
        zigzag = ((steps << 1) ^ (steps >> 31)).view("<u4")
        widths.append((int(zigzag.max()).bit_length() + 7) // 8)
        planes += [(zigzag >> 8 * byte).astype("u1").data for byte in range(widths[-1])]
    return b"".join([data[:entry_size], widths, *planes])


def _constant_columns(rows: Entries) -> list[bool]:
    """Most are. It may miss some, which only costs time."""
    count, width = rows.shape
    if count % _FEW_ENTRIES:
        return [False] * width
    wide = rows.reshape(-1, _FEW_ENTRIES * width)  # numpy is slow over short rows
    low, high = wide.min(axis=0).reshape(-1, width), wide.max(axis=0).reshape(-1, width)
    return list(low.min(axis=0) == high.max(axis=0))


def _from_columns(data: bytes, entries: int, entry_size: int) -> memoryview:
    at = entry_size + entry_size // 4
    widths = data[entry_size:at]
    if len(data) != at + sum(widths) * (entries - 1) or max(widths) > 4:
        raise ValueError("a frame's columns have the wrong size")
    rows = np.frombuffer(bytearray(data[:entry_size]) * entries, "<u4").reshape(entries, -1)
    planes = iter(np.frombuffer(data, "u1", offset=at).reshape(sum(widths), entries - 1))
    for column, width in enumerate(widths):
        if width and entries > 1:
            zigzag = next(planes).astype("<u4")
            for byte in range(1, width):
                zigzag |= next(planes).astype("<u4") << 8 * byte
            steps = (zigzag >> 1) ^ -(zigzag & 1)
            steps[:1] += rows[:1, column]
            np.cumsum(steps, dtype="<u4", out=rows[1:, column])
    return rows.data.cast("B")
