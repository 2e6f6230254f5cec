"""Model selection: cluster stability, the number of clusters, and a unimodality test."""

from ._choose_k import choose_k
from ._means_test import MeansTest, means_test
from ._stability import stability
from .choice import KChoice
from .curve import Curve
from .prediction import ChoiceModel as ChoiceModel
from .stability_result import THRESHOLDS as THRESHOLDS
from .stability_result import VERDICTS as VERDICTS
from .stability_result import Stability

__all__ = ["Curve", "KChoice", "MeansTest", "Stability", "choose_k", "means_test", "stability"]
