"""Functions for `call_in_subprocess`, in a module that does not import Matplotlib."""

import sys

import pytest


def import_without_matplotlib():
    sys.modules["matplotlib"] = None
    import fastclust

    exec("from fastclust import *", {})
    with pytest.raises(ImportError, match=r"fastclust\[plot]"):
        fastclust.plot  # noqa: B018
