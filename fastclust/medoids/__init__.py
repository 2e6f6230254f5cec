"""k-medoids: clusters around rows of the data, under any distance."""

from .fit import fit_medoids, kmedoids
from .result import KMedoidsResult
