"""The public scaling functions. Stored models name `Encoder` through this package."""

from .._input import Encoder, Scaling
from .numeric import scaling, standardize
