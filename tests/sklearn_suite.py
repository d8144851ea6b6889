"""Runs scikit-learn's installed tests with our classes swapped in: `make test-sklearn`."""

import os
import sys
from fnmatch import fnmatchcase
from importlib import import_module

import pytest

import fastkernel

SWAPPED = {
    "sklearn.svm": fastkernel.svm.__all__,
    "sklearn.kernel_ridge": ["KernelRidge"],
    "sklearn.decomposition": ["KernelPCA"],
    "sklearn.linear_model": ["Perceptron"],
}
MODULES = [
    "sklearn.svm.tests.test_svm",
    "sklearn.svm.tests.test_sparse",
    "sklearn.tests.test_kernel_ridge",
    "sklearn.decomposition.tests.test_kernel_pca",
    "sklearn.linear_model.tests.test_perceptron",
]

# Reasons that start with "differs" have a row in docs/differences.md.
EXCLUDED = {
    "test_tweak_params": "a private name, _dual_coef_",
    "test_svc_raises_error_internal_representation": "a private name, _n_support",
    "test_probability_raises_futurewarning*": "a deprecation",
    "test_svc_nusvc_probA_probB_deprecated*": "a deprecation",
    "test_negative_weights_svc_leave_two_labels*-label-1-*": "differs: no negative weights",
    "test_negative_weight_equal_coeffs*-label-1-*": "differs: no negative weights",
    "test_bad_input*": "differs: a model fitted on dense input takes sparse input",
    "test_svr_errors": "differs: a kernel function is called for blocks",
    "test_custom_kernel_not_array_input*": "differs: a kernel function is called for blocks",
    "test_kernel_pca[[]*": "differs: a kernel function is called for blocks",
    "test_kernel_pca_precomputed_non_symmetric*": "differs: an asymmetric kernel is refused",
    "test_precomputed_kernel_not_psd*randomized*": "differs: always the largest eigenvalues",
    "test_*crammer_singer*": "differs: Crammer-Singer is refused",
    "test_*_liblinear_intercept_handling": "differs: the intercept is free by default",
    "test_linearsvc_parameters*-True-l1-squared_hinge*": "differs: dual changes only the time",
    "test_linearsvc_parameters*-False-l2-hinge*": "differs: dual changes only the time",
    "test_linear_svm_convergence_warnings*": "differs: max_iter counts Newton steps",
}
# These must raise or warn as they expect, but the message is in our own words.
REWORDED = [
    "test_negative_sample_weights_mask_all_samples*",
    "test_negative_weights_svc_leave_just_one_label*",
    "test_svc_nonfinite_params*",
    "test_linearsvc_parameters*-l1-hinge*",
    "test_libsvm_convergence_warnings*",
    "test_timeout*",
]


class Swap:
    def pytest_configure(self):
        for module, names in SWAPPED.items():
            theirs = import_module(module)
            for name in set(names) & set(dir(theirs)):
                setattr(theirs, name, getattr(fastkernel, name))

    @pytest.fixture(autouse=True)
    def _allow_for_differences(self, request, monkeypatch):
        for pattern, reason in EXCLUDED.items():
            if fnmatchcase(request.node.name, pattern):
                request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
        if any(fnmatchcase(request.node.name, pattern) for pattern in REWORDED):
            for name in ("raises", "warns"):
                original = getattr(pytest, name)
                monkeypatch.setattr(pytest, name, lambda kind, match, call=original: call(kind))


if __name__ == "__main__":
    # Their tests expect their own warning filters, and not this project's.
    options = ["-q", "-c", os.devnull, "-p", "no:cacheprovider", "--pyargs", *MODULES]
    sys.exit(pytest.main([*options, *sys.argv[1:]], plugins=[Swap()]))
