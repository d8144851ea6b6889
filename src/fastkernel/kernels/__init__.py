"""Kernel objects, their algebra, and Gram matrices."""

from ._base import Kernel, Product, Scaled, Sum
from ._builtin import (
    RBF,
    AdditiveChi2,
    Chi2,
    Cosine,
    Exponential,
    Gaussian,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Sigmoid,
)
from ._gram import gram, gram_matvec
from ._mercer import MercerResult, check_mercer
from ._pairwise import (
    additive_chi2_kernel,
    chi2_kernel,
    cosine_similarity,
    laplacian_kernel,
    linear_kernel,
    polynomial_kernel,
    rbf_kernel,
    sigmoid_kernel,
)

__all__ = [
    "RBF",
    "AdditiveChi2",
    "Chi2",
    "Cosine",
    "Exponential",
    "Gaussian",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "MercerResult",
    "Polynomial",
    "Product",
    "Scaled",
    "Sigmoid",
    "Sum",
    "additive_chi2_kernel",
    "check_mercer",
    "chi2_kernel",
    "cosine_similarity",
    "gram",
    "gram_matvec",
    "laplacian_kernel",
    "linear_kernel",
    "polynomial_kernel",
    "rbf_kernel",
    "sigmoid_kernel",
]
