"""Linear SVMs, solved in the space of the features to a certified duality gap."""

from .choice import Options, solve, solve_many
from .problem import Design, LinearProblem, LinearSolution

__all__ = ["Design", "LinearProblem", "LinearSolution", "Options", "solve", "solve_many"]
