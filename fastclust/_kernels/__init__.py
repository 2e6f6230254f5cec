"""Compiled kernels: arrays in, arrays out. The only package that imports Numba."""

from .internals import check_internals
from .notice import register_notice

check_internals()
register_notice()
