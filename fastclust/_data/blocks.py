"""The block size that bounds temporary arrays."""

BLOCK_SIZE = 2**20  # values


def split_into_blocks(n_rows: int, row_size: int) -> list[slice]:
    """Split rows of `row_size` values into consecutive blocks of about `BLOCK_SIZE` values."""
    step = max(1, BLOCK_SIZE // max(1, row_size))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
