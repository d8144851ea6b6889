"""Grid searches over C, gamma and epsilon that share work between their fits."""

import itertools
import math
import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from scipy.stats import rankdata
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, column_or_1d

from .._binding import KernelEstimator, check_input, gamma_of, takes_gamma
from .._checks import check_flag, check_number, user_level
from .._core import Array
from .._progress import progress_bar
from .._validation import Labelled, all_or_nothing, class_weights
from ..kernels._gram import KernelLike
from ..solvers.limits import Progress
from ._base import warn_unfinished
from ._calibration import FOLDS
from ._held_out import Judge
from ._path import walk
from ._svc import SVC
from ._svr import SVR

DEFAULT_CS = (0.1, 1.0, 10.0, 100.0)
DEFAULT_GAMMAS = (1 / 16, 1 / 4, 1.0, 4.0)  # times "scale"
DEFAULT_EPSILONS = (0.1,)  # times the standard deviation of y, as are regression's values of C


def _listed(name: str, values: Any, defaults: list[float]) -> list[Any]:
    if values is None:
        return defaults
    if isinstance(values, str) or not np.iterable(values) or not len(listed := list(values)):
        raise ValueError(f"{name} must be a non-empty list of values, got {values!r}")
    return listed


def _training_weights(model: Any, data: Labelled, train: Array) -> Array:
    """Each row's weight in a fold, with class weights from the fold's own rows."""
    weights = np.bincount(train, minlength=len(data.labels)) * (data.labels >= 0) * 1.0
    weights *= 1 if data.sample_weight is None else data.sample_weight
    totals = np.bincount(data.labels + 1, weights, len(data.classes) + 1)[1:]
    if np.count_nonzero(totals) < 1 + is_classifier(model):
        raise ValueError(
            "A training fold has " + ("only one class" if totals.any() else "no weight")
        )
    if isinstance(getattr(model, "class_weight", None), str):
        data = data._replace(class_weights=class_weights("balanced", data.classes, totals))
    return weights * data.class_weights[data.labels]


def _score_path(
    cells: list[Any], X: Any, targets: Array | None, splits: list[list[Array]], judge: Judge,
    progress: Progress,
) -> tuple[list[list[float]], list[str | None]]:  # fmt: skip
    """Each cell's score on each fold, for cells that share a kernel; and what to warn of."""
    first = cells[0]
    weights = [_training_weights(first, judge.data, train) for train, _ in splits]
    settings = replace(first._settings(), progress=progress)
    layout = first._layout(X, judge.data, targets, settings, len(cells) * len(splits) / 2)
    models, shortfalls = walk(layout, cells, weights)
    return [
        [
            judge.score(test, fold.scores(layout, test), fold.sigmoids())
            for fold, (_, test) in zip(folds, splits, strict=True)
        ]
        for folds in models
    ], shortfalls


def _own_score(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    return float(model.score(X, y, sample_weight))


class Search(KernelEstimator):
    _estimator: ClassVar[type[SVC] | type[SVR]]
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    refit: bool
    verbose: bool | int

    def _grid(self, model: Any, X: Any, data: Labelled, y: Array | None) -> list[dict[str, Any]]:
        """The cells, in the order of `GridSearchCV`."""
        axes, unit = {}, 1.0
        if y is not None:
            mean = np.average(y, weights=data.sample_weight)
            unit = math.sqrt(np.average((y - mean) ** 2, weights=data.sample_weight))
            unit = unit if unit > 1e-14 * abs(mean) else 1.0
        axes["C"] = _listed("Cs", self.Cs, [unit * C for C in DEFAULT_CS])
        if y is not None:
            defaults = [unit * epsilon for epsilon in DEFAULT_EPSILONS]
            axes["epsilon"] = _listed("epsilons", vars(self)["epsilons"], defaults)
        if takes_gamma(self.kernel):
            scale = gamma_of(model, X, data.sample_weight) if self.gammas is None else 0
            axes["gamma"] = _listed("gammas", self.gammas, [scale * x for x in DEFAULT_GAMMAS])
            for gamma in axes["gamma"]:
                check_number("Each of gammas", gamma, at_least=0)
        elif self.gammas is not None:
            raise ValueError(f"kernel={self.kernel!r} has no gamma to search")
        return [dict(zip(axes, cell, strict=True)) for cell in itertools.product(*axes.values())]

    def _scorer(self, model: Any) -> Any:
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one name or function, got {self.scoring!r}")
        return _own_score if self.scoring is None else check_scoring(model, self.scoring)

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every cell on every fold, and refit the best on all rows.

        Sample weights count in the scores too. `groups` goes to the splitter.
        """
        check_flag("refit", self.refit)
        shared = self._estimator().get_params().keys() & self.get_params().keys() - {"verbose"}
        model: Any = self._estimator(**{name: getattr(self, name) for name in shared})
        model._settings()
        rows = check_input(self, X)
        data, targets = model._examples(rows, y, sample_weight)
        labels, grid = column_or_1d(y), self._grid(model, rows, data, targets)
        cells = [clone(model).set_params(**params) for params in grid]
        for cell in cells:
            cell._settings(), cell._bounds(data)
            cell.classes_ = data.classes
        splitter = check_cv(self.cv, labels, classifier=targets is None)
        splits = [
            [np.arange(len(labels))[part] for part in split]
            for split in splitter.split(rows, labels, groups)
        ]
        if not splits:
            raise ValueError("cv gave no folds")
        judge = Judge(
            self._scorer(model), X if hasattr(X, "iloc") else rows, labels, data, targets is None
        )
        rising = sorted(range(len(cells)), key=lambda k: cells[k].C)
        gammas = dict.fromkeys(cell.gamma for cell in cells)
        paths = [[k for k in rising if cells[k].gamma == gamma] for gamma in gammas]
        scores = np.empty((len(cells), len(splits)))
        fits = scores.size * (1 + FOLDS * model.probability) + self.refit
        n_problems = math.comb(len(data.classes), 2) or 1
        with progress_bar(self.verbose, type(self).__name__, fits * n_problems) as progress:
            # Paths run in turn, unless a joblib backend is active. It cannot carry the bar.
            own = progress if effective_n_jobs(None) == 1 else None
            results = Parallel()(
                delayed(_score_path)([cells[k] for k in path], rows, targets, splits, judge, own)
                for path in paths
            )
            for path, (found, shortfalls) in zip(paths, results, strict=True):
                scores[path] = found
                for shortfall in shortfalls:
                    warn_unfinished(shortfall)
            self._tabulate(grid, scores)
            for name in ("best_estimator_", "n_iter_"):
                self.__dict__.pop(name, None)
            if self.refit:
                best = clone(model).set_params(**self.best_params_)
                self.best_estimator_ = best.fit(X, labels, sample_weight)
                self.n_iter_ = best.n_iter_
        if targets is None:
            self.classes_ = data.classes
        return self

    def _tabulate(self, grid: list[dict[str, Any]], scores: Array) -> None:
        means = scores.mean(axis=1)
        if np.isnan(means).any():
            warnings.warn(f"Some of the mean scores are NaN: {means}", stacklevel=user_level())
        ranks = rankdata(-np.nan_to_num(means, nan=-np.inf), "min").astype(np.int32)
        self.cv_results_ = {
            **{f"param_{name}": np.array([cell[name] for cell in grid]) for name in grid[0]},
            "params": grid,
            **{f"split{k}_test_score": column for k, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": ranks,
        }
        self.best_index_, self.n_splits_ = int(ranks.argmin()), scores.shape[1]
        self.best_params_, self.best_score_ = grid[self.best_index_], float(means[self.best_index_])

    @property
    def _best(self) -> Any:
        check_is_fitted(self, "cv_results_")
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("There is no model to predict with, because refit=False")
        return self.best_estimator_

    def predict(self, X: Any) -> Array:
        """With the best model."""
        return self._best.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The best model's score, by `scoring`."""
        extra = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self._scorer(self._best)(self._best, X, y, **extra))


class SVCCV(ClassifierMixin, Search):
    """`GridSearchCV` over `SVC`'s C and gamma, with the same scores, sooner.

    Parameters
    ----------
    Cs : list of float, default=(0.1, 1, 10, 100)
    gammas : list of float, optional
        The default is 1/16, 1/4, 1 and 4 times what "scale" is for all the rows.
    cv : int, splitter or list of (train, test), default=5
    scoring : str or function, optional
        As in `GridSearchCV`. The default is accuracy.
    refit : bool, default=True

    The other parameters are those of `SVC`.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_, cv_results_, n_splits_, classes_
        As in `GridSearchCV`, except that `cv_results_` has no times.
    """

    _estimator = SVC
    score = Search.score

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        cv: Any = None,
        scoring: Any = None,
        refit: bool = True,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def decision_function(self, X: Any) -> Array:
        """With the best model."""
        return self._best.decision_function(X)

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Array:
        """With the best model."""
        return self._best.predict_proba(X)

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> Array:
        """With the best model."""
        return self._best.predict_log_proba(X)


class SVRCV(RegressorMixin, Search):
    """`GridSearchCV` over `SVR`'s C, gamma and epsilon, with the same scores, sooner.

    Parameters
    ----------
    Cs, epsilons : list of float, optional
        The defaults are 0.1, 1, 10 and 100 times the standard deviation of y, and 0.1 times it.
    scoring : str or function, optional
        The default is R².

    The other parameters, and the attributes, are those of `SVCCV` and `SVR`.
    """

    _estimator = SVR
    score = Search.score

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        epsilons: Any = None,
        *,
        cv: Any = None,
        scoring: Any = None,
        refit: bool = True,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 1024,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.epsilons = epsilons
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
