"""A fastclust call, paired with the equivalent call to a peer."""

import math
from collections.abc import Callable
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import fastclust as fc

from ..checks import Check, check_close
from ..timing import Call, Peer


class Job(NamedTuple):
    call: Call
    peer_call: Call | None  # None if no peer has an equivalent
    check: Check = check_close
    peer: Peer | None = None  # None for the sweep's default peer
    max_size: float = math.inf  # the largest input that the peer handles in reasonable time


def make_job(function: Callable, target: Any, peer_target: Any, *args: Any, **options: Any) -> Job:
    """Compare `function(target)` with `function(peer_target)`, for two modules or two models."""
    return Job(partial(function, target), partial(function, peer_target), *args, **options)


def get_patched_namespace(module: ModuleType) -> SimpleNamespace:
    """Return the attributes that `module` has under `fastclust.patch`."""
    with fc.patch():
        return SimpleNamespace(**vars(module))
