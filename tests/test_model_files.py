"""`.fkm` files: round trips, old files, damage and failed writes."""

import io
import json
import os
import pickle
import random
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import issparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import fastkernel as fk
from fastkernel._core import Function, Metric
from fastkernel._core import backend as backends
from fastkernel.serving.files._schema import SCHEMAS

from .helpers import quick_rbf, run_python
from .model_zoo import CLASSES, DENSE, FRAME, METHODS, ZOO, fitted, outputs

OLD_FILES = sorted(Path(__file__).parent.glob("models/*/*.fkm"))


def assert_equal(one, other, name):
    assert type(one) is type(other), name
    if hasattr(one, "get_params") or (hasattr(one, "split") and not isinstance(one, str)):
        assert repr(one) == repr(other)
    elif isinstance(one, np.random.RandomState):
        assert one.random() == other.random()
    elif issparse(one):
        assert_array_equal(one.toarray(), other.toarray(), strict=True)
    elif isinstance(one, np.ndarray):
        assert_array_equal(one, other, name, strict=True)
    else:
        np.testing.assert_equal(one, other, name)


def test_the_zoo_has_every_estimator():
    estimators = {name for name in fk.__all__ if hasattr(getattr(fk, name), "fit")}
    assert estimators == SCHEMAS.keys() == {name.split("-")[0] for name in ZOO}
    assert {path.stem for path in OLD_FILES} == ZOO.keys()


@pytest.mark.parametrize("name", ZOO)
def test_a_round_trip_gives_the_same_bits(name, tmp_path):
    fk.save(model := fitted(name), path := tmp_path / "model.fkm")
    loaded, X = fk.load(path), ZOO[name][1]
    assert vars(loaded).keys() == vars(model).keys() - {"_memory"}
    for key, value in vars(model).items():
        if not key.startswith("_"):
            assert_equal(getattr(loaded, key), value, key)
    for method in [*METHODS, "predict_log_proba"] if name != "SpectralClustering" else []:
        predictor = pickle.loads(pickle.dumps(fk.serving.load(path)))
        assert hasattr(predictor, method) == hasattr(model, method)
        if hasattr(model, method):
            assert_equal(getattr(predictor, method)(X), getattr(model, method)(X), method)
    np.testing.assert_equal(outputs(name, loaded), outputs(name, model))


@pytest.mark.parametrize("path", OLD_FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_released_format_opens_whole(path):
    model = fk.load(path)
    assert {key for key in vars(fitted(path.stem)) if key != "_memory"} <= vars(model).keys()
    with np.load(path.parent / "outputs.npz") as file:
        expected = {key.split()[1]: file[key] for key in file if key.split()[0] == path.stem}
    found = outputs(path.stem, model)
    assert expected
    for key, values in expected.items():
        if values.dtype.kind == "f":
            assert_allclose(found[key], values, atol=1e-8, err_msg=key)
        else:
            assert_array_equal(found[key], values, key)


@pytest.mark.native
@pytest.mark.parametrize("name", ZOO)
def test_files_and_pickles_move_between_backends(name, tmp_path, monkeypatch):
    fk.save(model := fitted(name), tmp_path / "model.fkm")
    if hasattr(model, "predict"):
        model.predict(ZOO[name][1][:1])  # what this prepares must not be pickled
    saved, expected = pickle.dumps(model), outputs(name, model)
    monkeypatch.setattr(backends, "active", backends.load("numpy"))
    for moved in (pickle.loads(saved), fk.load(tmp_path / "model.fkm")):
        for key, values in outputs(name, moved).items():
            check = assert_array_equal if values.dtype.kind != "f" else assert_allclose
            check(values, expected[key], **{"atol": 1e-8} if check is assert_allclose else {})


def test_the_codes_in_files_never_change():
    assert [code.name for code in (*sorted(Function)[:7], *sorted(Metric)[:6])] == [
        *("ADD", "MULTIPLY", "SCALE", "POWER", "TANH", "EXP", "MATERN"),
        *("DOT", "COSINE", "EXPANDED_SQUARED", "SQUARED", "ABSOLUTE", "CHI_SQUARED"),
    ]


def test_unusual_parameters(tmp_path):
    model = fk.KernelRidge(pd.Series([1.0]), kernel="poly", coef0=True, degree=np.int8(2))
    fk.save(model.fit(DENSE, CLASSES), tmp_path / "model.fkm")
    assert_array_equal(fk.load(tmp_path / "model.fkm").predict(DENSE), model.predict(DENSE))


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    path = tmp_path / "model.fkm"
    with pytest.raises(ValueError, match=r"cannot hold kernel=.*pickle"):
        fk.save(fk.SVC(kernel=quick_rbf(1)).fit(DENSE, CLASSES), path)
    with pytest.raises(NotFittedError):
        fk.save(fk.SVC(), path)
    with pytest.raises(TypeError, match="Pipeline"):
        fk.save(make_pipeline(fk.SVC()).fit(DENSE, CLASSES), path)
    with pytest.raises(FileNotFoundError, match=r"missing.model\.fkm"):
        fk.save(fitted("SVR"), tmp_path / "missing" / "model.fkm")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="uses resource limits and links")
@pytest.mark.native
def test_a_full_disk_or_a_crash_leaves_the_old_file(tmp_path):
    fk.save(fitted("SVR"), path := tmp_path / "model.fkm")
    path.chmod(0o640)
    (link := tmp_path / "link.fkm").symlink_to(path)
    before = path.read_bytes()
    result = run_python(f"""
        import os, resource, fastkernel
        model = fastkernel.load({str(OLD_FILES[0])!r})
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
        try:
            fastkernel.save(model, {str(path)!r})
        except OSError as error:
            print(error, len(os.listdir({str(tmp_path)!r})), flush=True)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        os.fsync = lambda _: os._exit(9)
        fastkernel.save(model, {str(path)!r})
    """)
    assert (result.returncode, result.stdout.split()[-2:]) == (9, [repr(str(path)), "2"])
    assert path.read_bytes() == before
    fk.save(fitted("NuSVR"), link)
    assert (type(fk.load(path)), link.is_symlink(), os.stat(path).st_mode & 0o777) == (
        fk.NuSVR,
        True,
        0o640,
    )


def members_of(name):
    with zipfile.ZipFile(next(path for path in OLD_FILES[::-1] if path.stem == name)) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def packed(members, path, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return path


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("load", [fk.load, fk.serving.load])
def test_faults_are_named(load, tmp_path):
    good, path = members_of("SVR"), tmp_path / "model.fkm"
    text = good["model.json"].decode()
    own = (crowded := json.loads(text))["model"]["object"][2]
    own["extra"] = [own["_model"]] * 100
    huge = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**9)}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), huge)
    for changes, cause in [
        ({"model.json": text.replace('"version": 1', '"version": 2')}, "version 2.*Upgrade"),
        ({"model.json": text.replace('"SVR"', '"system"')}, "system, which is not part"),
        ({"model.json": text.replace('"Matern"', '"gram"')}, "gram, which is not part"),
        ({"model.json": text.replace('"n_features_in_": 3', '"n_features_in_": 9')}, "not fit"),
        ({"model.json": json.dumps(crowded)}, "more matrices than any model"),
        ({f"{own['dual_coef_']['array']}.npy": as_npy(-fitted("SVR").dual_coef_)}, "dual_coef_"),
        ({"model.json": "{}"}, "not a fastkernel model"),
        ({"0.npy": header.getvalue()}, r"claims the shape \(1000000000,"),
        ({"0.npy": as_npy(np.array([print]))}, "type object"),
    ]:
        with pytest.raises(ValueError, match=rf"model\.fkm: .*{cause}"):
            load(packed(good | changes, path))
    with pytest.raises(ValueError, match="compressed"):
        load(packed(good, path, zipfile.ZIP_DEFLATED))
    for contents in (b"", pickle.dumps(fitted("SVR")), packed(good, path).read_bytes()[:-30]):
        path.write_bytes(contents)
        with pytest.raises(ValueError, match="cut short, corrupt or not a"):
            load(path)


def test_a_pending_sum_that_has_no_array_is_refused(tmp_path):
    good = members_of("Perceptron")
    table = np.load(io.BytesIO(good["0.npy"]))
    table[0, -1] = 1
    with pytest.raises(ValueError, match="middle of a step"):
        fk.load(packed(good | {"0.npy": as_npy(table)}, tmp_path / "model.fkm"))


def test_damaged_bytes_never_change_a_model(tmp_path):
    path, rng, refused = packed(members_of("SVC"), tmp_path / "model.fkm"), random.Random(0), 0
    good, expected = path.read_bytes(), fk.load(path).predict_proba(FRAME)
    for _ in range(300):
        damaged, place = bytearray(good), rng.randrange(len(good))
        damaged[place : place + rng.choice([1, 1, 1, 0, 40, 10**6])] = rng.randbytes(1)
        path.write_bytes(damaged)
        try:
            model = fk.load(path)
        except ValueError as error:
            refused += str(path) in str(error)
        else:  # a byte that nothing reads, such as a date
            assert_array_equal(model.predict_proba(FRAME), expected)
    assert refused > 250


def mutated_array(array, rng):
    array, k = array.copy(), rng.randrange(7)
    if k < 3 and array.size and array.dtype.kind in "if":
        extremes = [-1, 0, 2**31 - 1, 25] if array.dtype.kind == "i" else [np.nan, 1e30, -1]
        array.flat[rng.randrange(array.size)] = rng.choice(extremes)
        return array
    changes = [array.ravel()[1:], array.T, array[None], array.ravel().repeat(2), array.astype("U3")]
    changes += [array[..., :-1], array[:-1], array[:0]] if array.ndim else []
    return rng.choice([*changes, array.astype(np.int8 if array.dtype.kind == "i" else "U1")])


def mutate_document(document, rng):
    places, nodes = [], [document]
    for node in nodes:
        for key in node if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            nodes += [node[key]] * isinstance(node[key], (dict, list))
    (node, key), (donor, other) = rng.choice(places), rng.choice(places)
    copied = json.loads(json.dumps(donor[other]))
    node[key] = rng.choice(
        [None, -1, 0, 1, 2, 7, 10**6, 10**30, 0.5, "x", [], {"array": 0}, copied]
    )
    if rng.random() < 0.2:
        del node[key]


@pytest.mark.native
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ZOO)
def test_fuzzed_contents_are_refused_or_harmless(name, tmp_path):
    """The checksums are right, so only the checks stand between these files and the engine."""
    good, path, rng, refused = members_of(name), tmp_path / "model.fkm", random.Random(name), 0
    for _ in range(rounds := int(os.environ.get("FASTKERNEL_FUZZ_ROUNDS", 60))):
        member = rng.choice([*good, *["model.json"] * len(good)])
        if member == "model.json":
            mutate_document(document := json.loads(good[member]), rng)
            packed(good | {member: json.dumps(document)}, path)
        else:
            packed(
                good | {member: as_npy(mutated_array(np.load(io.BytesIO(good[member])), rng))}, path
            )
        for load in (fk.load, fk.serving.load):
            try:
                model = load(path)
            except ValueError as error:
                refused += str(path) in str(error)
                continue
            # Parameters are checked when they are used. What matters here is that nothing crashes.
            with suppress(ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
                outputs(name, model)
    assert refused > rounds / 4
