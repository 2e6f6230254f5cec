"""The dispatch of a batch fit to its algorithm, and its restarts."""

from typing import NamedTuple

from .._core.arguments import as_count, as_non_negative
from .approximate import fit_approximate
from .checkpoint import Checkpoint
from .constrained import Limits, fit_constrained
from .hartigan_wong import fit_hartigan_wong
from .init import Init, InitLike, Start, choose_start, is_random
from .lloyd import Fit, Step, create_state, run_lloyd
from .macqueen import fit_macqueen
from .objectives import as_dense, as_local
from .optimal_1d import solve_1d_path
from .policy import Policy
from .problem import KMeansProblem
from .restarts import fit_from_centers, select_best_fit

BATCH_ALGORITHMS = ("auto", "lloyd", "elkan")
_SEQUENTIAL = {"hartigan-wong": fit_hartigan_wong, "macqueen": fit_macqueen}
ALGORITHMS = (*BATCH_ALGORITHMS, *_SEQUENTIAL, "approximate", "optimal")


class KMeansOptions(NamedTuple):
    n_runs: int
    max_iter: int
    tol: float
    algorithm: str
    keep_history: bool
    limits: Limits | None = None

    @classmethod
    def from_arguments(
        cls, init: InitLike, n_init: int, max_iter: int, tol: float, algorithm: str, history: bool
    ) -> KMeansOptions:
        n_init, max_iter = as_count(n_init, "n_init"), as_count(max_iter, "max_iter")
        n_runs = n_init if is_random(init) else 1
        return cls(n_runs, max_iter, as_non_negative(tol, "tol"), algorithm, history)


def run_once(problem: KMeansProblem, options: KMeansOptions, init: Init | Start) -> Fit:
    data, objective = problem.data, problem.objective
    k, sampler = problem.n_clusters, problem.sampler
    _, max_iter, tol, algorithm, keep_history, limits = options
    if algorithm == "approximate":
        assert isinstance(init, str)
        fit = fit_approximate(as_local(data), objective, init, k, sampler, max_iter)
        return fit_constrained(as_dense(data), objective, limits, fit.centers, 1) if limits else fit
    if algorithm in _SEQUENTIAL:
        history: list[float] | None = [] if keep_history else None
        return _SEQUENTIAL[algorithm](as_dense(data), init, k, sampler, max_iter, history)
    start = choose_start(data, objective, init, k, sampler)
    if limits:
        return fit_constrained(
            as_dense(data), objective, limits, start.centers, max_iter, tol, keep_history
        )
    return fit_from_centers(data, objective, start, Policy(max_iter, tol), algorithm, keep_history)


def run_optimal(problem: KMeansProblem, options: KMeansOptions) -> Fit:
    if problem.data.n_features != 1:
        raise ValueError(
            f"algorithm 'optimal' needs one feature, but X has {problem.data.n_features:,}. Give "
            "one column of numbers, or use algorithm='auto' with n_init or refine."
        )
    (fit,) = solve_1d_path(problem.data, problem.objective, [problem.n_clusters])
    return fit._replace(history=[fit.inertia]) if options.keep_history else fit


def run_restarts(problem: KMeansProblem, options: KMeansOptions) -> Fit:
    if options.algorithm == "optimal":
        return run_optimal(problem, options)
    runs = range(options.n_runs)
    return select_best_fit(run_once(problem, options, problem.get_start(run)) for run in runs)


def resume_restarts(problem: KMeansProblem, options: KMeansOptions, checkpoint: Checkpoint) -> Fit:
    data, objective, k = problem.data, problem.objective, problem.n_clusters
    for run in range(checkpoint.n_runs, options.n_runs):
        if step := checkpoint.step:
            start = Start(step.centers)
        else:
            start = choose_start(data, objective, checkpoint.read_start(run), k, problem.sampler)
            step = Step(start.centers, history=[] if options.keep_history else None)
        policy = Policy(options.max_iter, options.tol, checkpoint.shift_limit)
        state = create_state(data, objective, k, options.algorithm)
        state.start(start.centers, start.nearest)
        fit = run_lloyd(state, step, policy, checkpoint.record_step)
        checkpoint.record_run(select_best_fit([checkpoint.best, fit]) if checkpoint.best else fit)
    assert checkpoint.best
    return checkpoint.best
