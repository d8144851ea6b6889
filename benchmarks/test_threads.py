"""SVC.fit on all usable cores against one thread. The answers must be the same bits."""

from functools import partial

import pytest

from fastkernel import SVC
from tests.helpers import assert_same_bits

from .conftest import OURS
from .datasets import CASES, build


@pytest.mark.parametrize("name", ["a9a", "protein_casp", "fashion 0 v 6", "letter", "fashion 20k"])
def test_thread_scaling(compare, name):
    case = CASES[name]
    X, y, _, _ = build(case)
    models = {
        side: SVC(C=case.C, gamma=case.gamma, cache_size=2000, n_jobs=n_jobs)
        for side, n_jobs in ((OURS, None), ("one thread", 1))
    }
    calls = {side: partial(model.fit, X, y) for side, model in models.items()}
    compare("SVC.fit against one thread: ms", name, calls)
    assert_same_bits(*models.values())
