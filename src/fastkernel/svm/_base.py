"""What the kernel SVMs share: their settings, the course of a fit, and its attributes."""

import math
import warnings
from time import perf_counter
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._binding import KernelEstimator, bind, check_input, check_kernel_parameters
from .._checks import check_flag, check_number, user_level
from .._core import Array, thread_count
from .._progress import progress_bar
from .._validation import Labelled, seed_of
from ..kernels import Linear
from ..kernels._computed import ComputedOperator
from ..kernels._data import is_sparse, to_matrix
from ..kernels._operator import Operator
from ..kernels._supplied import count
from ..serving import Expansion, Sigmoids, expansion_of
from ..solvers.limits import UNLIMITED_STEPS, Settings
from ..solvers.problems import Problems, Solutions, Status
from ..solvers.storing import store_if_cheaper
from ._calibration import FOLDS, Folds
from ._layout import Layout, Variables
from ._training import DualModel, Report, assemble, entries_of, report_of
from ._warm_start import Memory, WarmStart

FOLD_WORK = 2.5  # a calibrated fit's, over a plain one's
IMPORTED = ("noise_scale_", "density_marks_", "first_index_")  # from a LIBSVM file, until a refit


def _as_sparse(matrix: Any) -> Any:
    arrays = get_config().get("sparse_interface") == "sparray"
    return (csr_array if arrays else csr_matrix)(matrix, dtype=np.float64)


def warn_unfinished(shortfall: str | None) -> None:
    if shortfall:
        warnings.warn(shortfall, ConvergenceWarning, stacklevel=user_level())


def _support_vectors(X: Any, support: Array, basis: Operator) -> Any:
    if not isinstance(basis, ComputedOperator):
        return np.empty((0, 0))
    if is_sparse(X) or basis.sparse or basis.steps == Linear().steps():
        return rows if is_sparse(rows := X[support]) else np.asarray(rows, np.float64)
    return basis.left.values  # the same rows, so they are held once


class SupportVectorMachine(KernelEstimator):
    """A subclass states its problem in `_pose`."""

    shrinking: bool
    tol: float
    cache_size: float
    verbose: bool | int
    max_iter: int
    n_jobs: int | None
    max_time: float | None
    warm_start = probability = False
    random_state: Any = None
    _shiftable = True  # whether its coefficients sum to zero
    _memory: Memory | None = None
    _model: Any

    def _pose(self, variables: Variables) -> Problems:
        raise NotImplementedError

    def _restate(
        self, variables: Variables, problems: Problems, found: Solutions
    ) -> tuple[Problems, Solutions]:
        """The solution as the model has it."""
        return problems, found

    def _price(self) -> float:
        """What multiplies a row's weight to give its bound."""
        return 1.0

    def _subject(self, problem: int) -> str:
        return ""

    @property
    def _sign(self) -> int:
        """Of the public coefficients, against the model's."""
        return 1

    @property
    def _expansion(self) -> Expansion:
        return self._model

    def _settings(self) -> Settings:
        check_kernel_parameters(self)
        check_number("tol", self.tol, above=0)
        check_number("cache_size", self.cache_size, above=0)
        check_number("max_iter", self.max_iter, at_least=-1, integer=True)
        for name in ("shrinking", "warm_start", "probability"):
            check_flag(name, getattr(self, name))
        if self.max_time is not None:
            check_number("max_time", self.max_time, above=0, infinite=True)
        return Settings(
            float(self.tol),
            float(self.cache_size) * 2**20,
            bool(self.shrinking),
            UNLIMITED_STEPS if self.max_iter < 0 else min(int(self.max_iter), UNLIMITED_STEPS),
            perf_counter() + float(self.max_time or math.inf),
        )

    def _bounds(self, data: Labelled) -> Array:
        with np.errstate(all="ignore"):  # ∞ · 0, for a row that is left out
            bounds = self._price() * data.weights()
        if not bounds[data.labels >= 0].min() > 0:
            raise ValueError("C times a row's weight underflows to 0; raise C or the weights")
        return bounds

    def _layout(
        self, X: Any, data: Labelled, targets: Array | None, settings: Settings, repeats: float
    ) -> Layout:
        """For about as much work as `repeats` plain fits."""
        bounds, threads = self._bounds(data), thread_count(self.n_jobs)
        operator, self._gamma = bind(
            self, X, data.sample_weight, threads, svm=True, shiftable=self._shiftable
        )
        layout = Layout(operator, settings, data.labels, targets, bounds)
        if not operator.factored or operator.cost > layout.sizes.max():
            store_if_cheaper(
                layout.solver, layout.sizes, lambda k: self._pose(layout.variables([k])), repeats
            )
        return layout

    def _solve(self, layout: Layout, data: Labelled) -> tuple[DualModel, Sigmoids | None]:
        warm = WarmStart(
            self._memory, bool(self.warm_start), layout, len(data.labels), self._price()
        )
        seed = seed_of(self.random_state or 0)
        folds = Folds(layout, data.weights(), seed) if self.probability else None
        entries, reports, sigmoids, left = [], [], [], int(layout.sizes.sum())
        for batch in layout.batches(FOLDS if folds else 1):
            variables = layout.variables(batch)
            problems, share = self._pose(variables), len(variables.y) / left
            start = warm.start(batch, variables, problems)
            found = layout.solver.solve(problems, start, share / FOLD_WORK if folds else share)
            warm.keep(batch, variables, problems, found)
            problems, found = self._restate(variables, problems, found)
            if folds:
                lines, solved = folds.sigmoids(batch, problems, found.as_start(), share)
                sigmoids.append(lines)
                self._check_folds(solved)
            reports.append(report_of(problems, found, layout.operator.factored))
            entries.append(entries_of(layout, batch.start, problems, found.beta))
            left -= len(variables.y)
        self._memory = warm.memory()
        del layout.solver, variables, problems, found
        model = assemble(layout, entries, reports)
        return model, Sigmoids(*np.concatenate(sigmoids, axis=1)) if folds else None

    def _fit(
        self, X: Any, data: Labelled, targets: Array | None, settings: Settings
    ) -> tuple[Expansion, Report, Sigmoids | None]:
        layout = self._layout(X, data, targets, settings, FOLD_WORK if self.probability else 1)
        total = len(layout.sides) * (1 + FOLDS * self.probability)
        with progress_bar(self.verbose, type(self).__name__, total) as settings.progress:
            model, sigmoids = self._solve(layout, data)
        report = model.report
        warn_unfinished(self._shortfall(report, np.arange(len(layout.sides))))
        expansion = expansion_of(layout.operator, model.support, model.weights, report.intercept)
        vectors = _support_vectors(X, model.support, expansion.basis)
        self._publish(model.support, model.n_support, vectors, model.dual_coef, expansion.intercept)
        self.kkt_gap_, self.duality_gap_ = report.kkt_gap, report.duality_gap
        self._squared_norms = report.squared_norm
        steps = np.minimum(report.steps, 2**31 - 1).astype(np.int32)
        self.n_iter_: Any = steps if targets is None else int(steps[0])
        self.fit_status_ = int(report.status.any())
        for name in IMPORTED:
            self.__dict__.pop(name, None)
        self.shape_fit_ = getattr(X, "shape", (count(X),))
        return expansion, report, sigmoids

    def _publish(
        self, support: Array, counts: Array, vectors: Any, coef: Array, intercept: Array
    ) -> None:
        """The solution as scikit-learn has it, from the model's own signs."""
        self.support_, self.n_support_ = support.astype(np.int32), counts.astype(np.int32)
        self.support_vectors_ = vectors
        self.dual_coef_, self.intercept_ = self._sign * coef, self._sign * intercept
        if is_sparse(vectors):
            self.support_vectors_, self.dual_coef_ = map(_as_sparse, (vectors, self.dual_coef_))

    def _cause(self, status: Status, gap: float, noise: float, problem: int) -> str:
        """Why a problem is unfinished. Raises ValueError if its model would be meaningless."""
        return {
            Status.MAX_ITER: f"it reached max_iter={self.max_iter}",
            Status.MAX_TIME: f"it reached max_time={self.max_time}",
            Status.BEYOND_FLOAT64: (
                f"float64 rounding of the kernel sums is about {noise:.2g}. Standardise the data, "
                "lower C, gamma or degree, or raise tol"
            ),
        }[status]

    def _check_folds(self, solved: Solutions) -> None:
        if (solved.status == Status.MAX_TIME).any():
            warn_unfinished(
                f"The folds that calibrate the probabilities reached max_time={self.max_time}, "
                f"at a KKT gap of {solved.gap.max():.3g}."
            )

    def _shortfall(self, report: Report, problems: Array) -> str | None:
        """What to warn of. `problems` has the number of each one in the report."""
        if not report.status.any():
            return None
        worst = int(
            np.argmax(np.where(report.status, np.nan_to_num(report.kkt_gap, nan=1e308), -1))
        )
        gap, noise = report.kkt_gap[worst], report.noise[worst]
        subject = self._subject(problems[worst])
        cause = self._cause(report.status[worst], gap, noise, problems[worst])
        if not np.isfinite([gap, noise, report.intercept[worst]]).all():
            raise ValueError(f"The solution{subject} overflows float64. Lower C or rescale X.")
        return (
            f"{type(self).__name__} stopped at a KKT gap of {gap:.3g}{subject}, and could not "
            f"certify tol={self.tol:g}: {cause}."
        )

    def _checked(self, X: Any) -> Any:
        if not hasattr(self, "_model"):
            check_is_fitted(self, "_model")
        return check_input(self, X, self._expansion.basis)

    def _scores(self, X: Any) -> Array:
        X = self._checked(X)
        return self._expansion.scores(X, self.n_jobs)

    @property
    def margin_(self) -> Array:
        """2 / ‖w‖ for each problem. After a large fit, first use costs n_support² kernel values."""
        check_is_fitted(self, "_model")
        squares, threads = self._squared_norms, thread_count(self.n_jobs)
        if np.isnan(squares).any():
            squares = squares.copy()
            for k in np.flatnonzero(np.isnan(squares)):
                squares[k] = max(self._expansion.squared_norm(int(k), threads), 0)
            self._squared_norms = squares
        with np.errstate(divide="ignore"):
            return 2 / np.sqrt(squares)

    @property
    def coef_(self) -> Any:
        """Each problem's w, for the linear kernel. It is read-only."""
        if self.kernel not in ("linear", Linear()):
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        expansion = self._expansion
        assert isinstance(expansion.basis, ComputedOperator)
        weights, vectors = expansion.weights.as_matrix().T, to_matrix(expansion.basis.left)
        coef: Any = self._sign * (weights @ vectors)
        if is_sparse(self.support_vectors_):
            coef = _as_sparse(coef)
        elif is_sparse(coef):
            coef = coef.toarray()
        (coef.data if is_sparse(coef) else coef).flags.writeable = False
        return coef
