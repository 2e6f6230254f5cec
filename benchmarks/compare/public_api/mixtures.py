"""Gaussian mixtures, and the methods of their results."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import mixture

import fastclust as fc

from ..checks import check_close, check_labels
from ..mixtures import check_likelihood, continue_fit, continue_sklearn_fit
from .jobs import Job, make_job

_check_close = partial(check_close, rtol=1e-5, atol=1e-5)


def make_jobs(X: Any) -> dict[str, Job]:
    """Both libraries get standardized rows, on which their `reg_covar` is the same."""
    rows, jobs = fc.standardize(np.asarray(X, float)), {}
    for covariance_type in ("full", "diag"):
        start = fc.gaussian_mixture(rows, 3, covariance_type, max_iter=1, tol=0, rng=0)
        jobs[f"gaussian_mixture, {covariance_type}"] = Job(
            partial(continue_fit, start, rows),
            partial(continue_sklearn_fit, start, rows),
            partial(check_likelihood, rows),
        )
    result, model = continue_fit(start, rows), continue_sklearn_fit(start, rows)
    checks = {"predict": check_labels, "predict_proba": _check_close, "score_samples": _check_close}
    for name, check in checks.items():
        jobs[name] = Job(
            partial(getattr(result, name), rows), partial(getattr(model, name), rows), check
        )
    return jobs | {
        "gaussian_mixture, default start": Job(lambda: fc.gaussian_mixture(X, 3, rng=0), None),
        "GaussianMixture": make_job(
            lambda module: module.GaussianMixture(3, random_state=0).fit(rows).lower_bound_,
            fc,
            mixture,
            _check_close,
        ),
        "score_outliers": Job(lambda: result.score_outliers(rows), None),
        "sample": Job(lambda: result.sample(len(rows), rng=0), None),
    }
