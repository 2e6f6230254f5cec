"""Select OpenBLAS's best kernel. Import this module before any library that loads OpenBLAS.

faiss's bundled OpenBLAS selects a slow kernel on processors newer than itself, and environment
variables can slow any OpenBLAS. Worker processes inherit the setting.
"""

import os
import sys

from llvmlite.binding import get_host_cpu_features

if "--keep-blas-settings" not in sys.argv and get_host_cpu_features().get("avx2"):
    os.environ["OPENBLAS_CORETYPE"] = (
        "SkylakeX" if get_host_cpu_features()["avx512f"] else "Haswell"
    )
    os.environ.pop("OPENBLAS_L2_SIZE", None)
