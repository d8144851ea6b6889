"""Pictures of models, solvers and kernels. Each takes an `ax`, or makes one, and returns it."""

from .._checks import require_extra

require_extra("plot", "matplotlib")

from ._boundary import decision_boundary  # noqa: E402
from ._kernels import gram_matrix, spectrum  # noqa: E402
from ._training import convergence, mistakes, search_scores  # noqa: E402

__all__ = [
    "convergence",
    "decision_boundary",
    "gram_matrix",
    "mistakes",
    "search_scores",
    "spectrum",
]
