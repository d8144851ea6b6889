"""Principal components and canonical correlations in a kernel's feature space."""

from ._cca import KernelCCA
from ._pca import KernelPCA

__all__ = ["KernelCCA", "KernelPCA"]
