"""Conversion of array-like input to a validated matrix."""

from .checks import check_finite_matrix, check_same_features, format_columns, format_location
from .conversion import (
    as_numbers,
    as_rows,
    as_shards,
    is_nested_input,
    is_real_dtype,
    load_lazy_array,
)
from .layout import Matrix, as_matrix, as_read_only, check_shape, is_low_precision, map_rows
from .names import check_same_columns, convert_row_to_frame, get_column_names, reorder_columns
from .weights import as_weights, check_max_weight
