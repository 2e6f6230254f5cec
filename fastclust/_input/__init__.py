"""The one path from a user's arguments to validated data."""

from .defaults import FROM_RESULT, FromResult, resolve_spec
from .encoder import Encoder, fit_encoder
from .result import FittedResult
from .scaling import Scaling
from .spec import InputSpec
from .validation import (
    Input,
    compute_condensed,
    load_input,
    read_condensed_distances,
    read_numeric_rows,
    validate_input,
)
