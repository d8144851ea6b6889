"""Fast, exact kernel methods with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

from . import kernels, serving
from ._config import show_config
from .kernels import *  # noqa: F403

if TYPE_CHECKING:
    from . import approximation as approximation
    from . import cluster as cluster
    from . import dask as dask
    from . import decomposition as decomposition
    from . import filters as filters
    from . import gaussian_process as gaussian_process
    from . import io as io
    from . import linear as linear
    from . import perceptron as perceptron
    from . import plot as plot
    from . import ridge as ridge
    from . import solvers as solvers
    from . import svm as svm
    from .approximation import *  # noqa: F403
    from .cluster import *  # noqa: F403
    from .decomposition import *  # noqa: F403
    from .filters import *  # noqa: F403
    from .gaussian_process import *  # noqa: F403
    from .io import *  # noqa: F403
    from .linear import *  # noqa: F403
    from .perceptron import *  # noqa: F403
    from .ridge import *  # noqa: F403
    from .svm import *  # noqa: F403

# These import scikit-learn or SciPy, which take a second, so they load when first used.
_LAZY = {
    "approximation": ["Nystroem", "RandomFourierFeatures"],
    "cluster": ["SpectralClustering"],
    "dask": [],
    "decomposition": ["KernelCCA", "KernelPCA"],
    "filters": ["KernelLMS", "KernelRLS"],
    "gaussian_process": ["GaussianProcessRegressor"],
    "io": ["from_sklearn", "load", "read_libsvm", "save", "write_libsvm"],
    "linear": ["LinearSVC", "LinearSVR", "SGDClassifier"],
    "perceptron": ["KernelPerceptron", "Perceptron"],
    "plot": [],
    "ridge": ["KernelRidge", "KernelRidgeCV"],
    "solvers": [],
    "svm": ["NuSVC", "NuSVR", "OneClassSVM", "SVC", "SVCCV", "SVR", "SVRCV"],
}

__all__ = ["kernels", "serving", "show_config"]
__all__ += kernels.__all__
__all__ += [name for names in _LAZY.values() for name in names]
# `io` would hide the standard library's, and the other two need their extras.
__all__ += [module for module in _LAZY if module not in ("io", "dask", "plot")]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name == module or name in names:
            loaded = import_module(f".{module}", __name__)
            globals()[name] = loaded if name == module else getattr(loaded, name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY, "__version__"})
