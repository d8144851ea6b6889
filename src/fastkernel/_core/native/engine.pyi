"""The seam between Python and the hot loops.

Each build of `engine.pyx` is an `Engine` for one precision, and `_core.fallback` is one for both.
Arrays are C-contiguous, and indices are `intp`. Nothing here checks shapes or indices.
"""

from collections.abc import Callable
from typing import Protocol

from ..online import Learners, Rule
from ..structures import Array, Rows, Source, Weights

class Engine(Protocol):
    def block(
        self, source: Source, rows: Array, columns: Array, out: Array, mirror: bool, threads: int
    ) -> float | None:
        """out = K[rows, columns]. With `mirror` it is symmetric, so compute only half.

        This and the next two return the seconds that threads saved, if they use any.
        """

    def matvec(
        self,
        source: Source,
        rows: Array,
        weights: Weights,
        columns: Array,
        out: Array,
        threads: int,
    ) -> float | None:
        """out = K[rows, columns]ᵀ weights in float64, without storing K."""

    def hollow_product(
        self,
        source: Source,
        rows: Array,
        weights: Array,
        out: Array,
        threads: int,
        n_guests: int = 0,
    ) -> float | None:
        """out += K[rows, rows] weights in float64, for a symmetric K whose diagonal counts as 0.

        With guests, that many rows are of the left side and the rest of the right, and only the
        values between the two count.
        """

    def diagonal(self, source: Source, rows: Array, out: Array) -> None:
        """out[k] = K[rows[k], rows[k]], for a source with the same data on both sides."""

    def gather(self, matrix: Array, rows: Array, columns: Array, out: Array, threads: int) -> None:
        """out = matrix[rows][:, columns], leaving out[k] alone where rows[k] is negative."""

    def gather_square(
        self, matrix: Array, rows: Array, columns: Array, out: Array, threads: int
    ) -> None:
        """`gather` for a symmetric result, reading half as much. Rows left out may be spoilt."""

    def combine(self, matrix: Array, rows: Array, weights: Array, out: Array, threads: int) -> None:
        """out = weights @ matrix[rows], summed in float64."""

    def dots(
        self, left: Array, right: Array, out: Array, threads: int, hollow: bool = False
    ) -> None:
        """out += left @ rightᵀ, for long rows. With `hollow`, right's diagonal counts as 0."""

    def mix(self, weights: Array, rows: Array, out: Array, threads: int) -> None:
        """out += weights @ rows, for long rows."""

    def extremes(self, residual: Array, moves: Array) -> tuple[tuple[float, ...], ...]:
        """The top residual that can rise, the least that can fall, and free ones' sum and count.

        Each is a pair, for the positive and the negative side of zero. `moves` is a uint8 array of
        flags such as RISE_POSITIVE.
        """

    def distances(
        self, residual: Array, moves: Array, positive: float, negative: float, out: Array
    ) -> int:
        """How far each residual is from the level at which it would move. Returns how many do."""

    def select(
        self, residual: Array, moves: Array, epsilon: float, chosen: Array, count: int
    ) -> None:
        """Set `chosen` (uint8) for `count` more of the worst violators in each direction."""

    def smo(
        self,
        source: Source | Array,
        rows: Array | None,
        offsets: Array,
        family: int,
        beta: Array,
        residual: Array,
        fresh: bool,
        lower: Array,
        upper: Array,
        terms: Array,
        max_steps: Array,
        steps: Array,
        workspace: Array,
    ) -> None:
        """Run SMO on the problems of a batch whose `steps` are negative.

        Problem k has the variables offsets[k]:offsets[k + 1], whose `rows` index the source or
        the stored matrix; None means the whole matrix. Each run of `family` problems has the same
        rows, and shares its kernel values. With `fresh`, Kβ has yet to be taken from `residual`.

        `terms` has the columns of `Term`. A problem stops at its tol or after max_steps[k], and
        updates `beta`, `residual`, its slack and steps[k]. A long batch returns early, with
        problems left for another call.

        `workspace` has a row of m (m + ROW_PADDING) values for each thread, where m is the size
        of the largest problem.
        """

    def cholesky(self, matrix: Array) -> bool:
        """Overwrite the upper triangle with U, where UᵀU = matrix. False if there is none."""

    def cholesky_solve(self, factor: Array, x: Array) -> None:
        """x = (UᵀU)⁻¹ x."""

    def cholesky_drop(self, factor: Array, dropped: int) -> None:
        """Update U for a matrix whose row and column `dropped` become those of the identity."""

    def vote(
        self, scores: Array, row_doubt: Array, pair_doubt: Array, n_classes: int, winners: Array
    ) -> None:
        """The class with most one-against-one wins in each row; the first, in a tie.

        It is -1 where errors of up to row_doubt[row] * pair_doubt[pair] could change it.
        """

    def tally(self, scores: Array, out: Array) -> None:
        """Each class's votes, plus its summed scores squashed to within ±1/3 to break ties."""

    def couple(self, odds: Array, least: float, out: Array, threads: int) -> None:
        """From each pair's log odds, the p with Σp = 1 that minimises Σ (rⱼᵢ pᵢ − rᵢⱼ pⱼ)².

        r is the logistic of the odds, kept `least` away from 0 and 1 (Wu, Lin and Weng, 2004).
        The quadratic's matrix can be singular, so (Σp)², a constant, is added.
        """

    def scorer(
        self,
        source: Source,
        weights: Weights,
        intercept: Array,
        largest_norm: float,
        least_value: float,
    ) -> Callable[[Array, Array], bool] | None:
        """A function (X, out) that gives `matvec` plus the intercept sooner, for a few dense rows.

        It returns False for a row that is out of range, or a score that is not finite. A sparse
        source must use only dot products. The NumPy engine has no such function.
        """

    def respond(
        self,
        residual: Array,
        change: Array,
        length: float,
        gain: Array,
        lower: Array,
        upper: Array,
        epsilon: float,
        beta: Array,
    ) -> tuple[float, float]:
        """beta = clip(gain · (residual − length · change, shrunk by epsilon), lower, upper).

        Returns beta·change, and minus its derivative in `length`.
        """

    def row_norms(self, values: Array, indptr: Array | None, out: Array) -> None:
        """The squared lengths of CSR rows, or of flattened dense ones."""

    def shuffle(self, order: Array, seed: int) -> None:
        """Fisher–Yates on Knuth's MMIX generator, so that both backends give the same order."""

    def coordinate_descent(
        self,
        rows: Rows,
        table: Array,
        epsilon: float,
        weights: Array,
        coupling: Array,
        tol: float,
        share: float,
        max_visits: int,
        seed: int,
    ) -> tuple[int, bool]:
        """Minimise a quadratic plus epsilon ‖β‖₁ within bounds, one shuffled variable at a time.

        `table` has a row for each variable, with the columns of `Column`. A variable's residual is
        linear − x·weights − ridge β − extra (bias + stiffness · total), and a step adds to
        `weights` its multiple of x, and to total its multiple of extra. `coupling` is (total, bias,
        stiffness, the objective's fall so far); with a positive stiffness, bias is a multiplier
        that drives total to 0.

        Returns the number of visits, and whether a whole pass found no residual over `tol`, or a
        duality gap under `share` of that fall.
        """

    def sgd(
        self,
        rows: Rows,
        order: Array,
        labels: Array,
        row_weights: Array,
        rule: Rule,
        clock: float,
        learners: Learners,
    ) -> None:
        """Take a step for each row of `order` and each learner. The first is step `clock`."""

    def kernel_perceptron(
        self, kernel: Array, scores: Array, steps: Array, intercepts: Array, constant: float
    ) -> None:
        """One pass over a block's rows for each learner, which is a row of `scores` and `steps`.

        A row is a mistake unless its step has the sign of score + intercept. It then adds its step
        times the kernel to the scores, and times `constant` to the intercept. Other steps become 0.
        The intercept is kept apart so that it cannot absorb a narrow kernel's tiny values.
        """

    def kernel_lms(
        self,
        kernel: Array,
        norms: Array,
        coef: Array,
        size: int,
        errors: Array,
        updated: Array,
        step: float,
        reach: float,
    ) -> int:
        """Quantised LMS over a block's rows. Returns the new number of centres.

        The columns of `kernel` and the k(x, x) in `norms` are those of `size` centres and then of
        the rows; both are overwritten. `errors` comes holding the targets. A row becomes a centre
        if `coef` has room and its squared distance from each is over `reach`. `updated` gets the
        centre that each row moved, or −1.
        """
