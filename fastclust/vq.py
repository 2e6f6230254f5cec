"""Vector quantization, with the names and conventions of `scipy.cluster.vq`."""

from scipy.cluster.vq import ClusterError

from ._compat.scipy_vq import kmeans, kmeans2, py_vq, vq, whiten

__all__ = ["ClusterError", "kmeans", "kmeans2", "py_vq", "vq", "whiten"]
