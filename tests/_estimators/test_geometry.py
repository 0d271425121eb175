"""graded_rotation, orthogonality and compactness."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose

from orthoclass import ICR, Rocchio, compactness, graded_rotation, orthogonality
from orthoclass.reference import rectification as reference

ANGLES = [0.01, 20, 45, 89.999, 90, 120, 179.99]


def at(degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=-1)


@pytest.mark.parametrize("theta", ANGLES)
def test_polar_angles_map_piecewise_linearly_on_and_beside_every_boundary(theta):
    knots, images = np.array([0, theta, 180, 180 + theta, 360]), [0, 90, 180, 270, 360]
    before = np.concatenate([knots, knots - 1e-9, knots + 1e-9, np.linspace(0, 360, 721)]) % 360
    after = np.interp(before, knots, images)
    assert_allclose(graded_rotation(3 * at(before), at(0), at(theta)), 3 * at(after), atol=1e-10)
    undone = graded_rotation(3 * at(after), at(0), at(theta), inverse=True)
    assert_allclose(undone, 3 * at(before), atol=1e-10)
    literal = reference.graded_rotation(*map(torch.tensor, (at(0), at(theta), at(before))))
    assert_allclose(literal, at(after), atol=1e-10)


def test_signed_zeros_and_the_origin_stay():
    X = np.array([[1, 0.0], [1, -0.0], [-1, 0.0], [-1, -0.0], [0.0, 0.0], [-0.0, -0.0]])
    assert_allclose(graded_rotation(X, [1, 0], [1, 1]), X, atol=1e-15)


@pytest.mark.parametrize("seed", range(5))
def test_rotation_in_any_dimension(seed):
    rng = np.random.default_rng(seed)
    X, (u, v) = rng.standard_normal((50, 7)), 5 * rng.standard_normal((2, 7))
    turned = graded_rotation(X, u, v)
    off_plane = np.linalg.svd([u, v])[2][2:]
    assert np.abs(turned - X).max() > 1e-3
    assert_allclose(np.linalg.norm(turned, axis=1), np.linalg.norm(X, axis=1), rtol=1e-12)
    assert_allclose(turned @ off_plane.T, X @ off_plane.T, atol=1e-12)
    assert_allclose(graded_rotation(turned, u, v, inverse=True), X, atol=1e-12)
    new_u, new_v = graded_rotation([u, v], u, v)
    assert_allclose(new_u, u, atol=1e-12)
    assert abs(new_u @ new_v) < 1e-11


def test_rotation_keeps_the_array_type():
    X, u, v = np.array([[3.0, 4, 1], [0, 0, 2]]), [1, 0, 0], [3, 4, 0]
    expected = [[0, 5, 1], [0, 0, 2]]
    tensors = [torch.tensor(a, dtype=torch.float32, requires_grad=True) for a in (X, u, v)]
    with torch.device("meta"):
        turned = graded_rotation(*tensors)
    assert turned.dtype == torch.float32
    assert_allclose(turned.detach(), expected, atol=1e-6)
    assert_allclose(graded_rotation(sp.csr_array(X), pd.Series(u), v), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("v", "message"),
    [
        ([0.3, 0.6], "parallel or opposite"),
        ([-1, -2], "parallel or opposite"),
        ([0, 0], "v is zero"),
        ([np.nan, 1], "not finite"),
        ([1, 2, 3], r"v has shape \(3,\)"),
    ],
)
def test_rotation_needs_a_plane(v, message):
    with pytest.raises(ValueError, match=message):
        graded_rotation([[1, 1]], [1, 2], v)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, sp.csr_array, torch.tensor])
@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_measures_match_their_definitions(convert, scale):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 5)) + 0.3, rng.choice(list("abc"), 60, p=[0.6, 0.3, 0.1])
    X[7] = 0

    def cos(x, z):
        return x @ z / np.linalg.norm(x) / np.linalg.norm(z) if x.any() else 0

    means = {label: X[y == label].mean(axis=0) for label in "abc"}
    apart = np.mean([abs(cos(*pair)) for pair in combinations(means.values(), 2)])
    tight = np.mean([np.mean([cos(x, m) for x in X[y == label]]) for label, m in means.items()])
    given = convert(scale * X)
    with torch.device("meta"):
        results = orthogonality(given, y), compactness(given, y)
    assert all(isinstance(r, torch.Tensor if convert is torch.tensor else float) for r in results)
    assert_allclose([float(r) for r in results], [apart, tight], rtol=1e-12)


@pytest.mark.parametrize("measure", [orthogonality, compactness])
def test_a_zero_mean_has_no_angle(measure):
    with pytest.raises(ValueError, match="mean of class 'a' is zero"):
        measure([[0.1, 0], [0.2, 0], [-0.3, 0], [0, 1]], list("aaab"))


def test_a_single_class_is_compact_but_has_no_pairs():
    assert compactness([[4, 3], [4, -3]], [1, 1]) == pytest.approx(0.8)
    with pytest.raises(ValueError, match="only one class"):
        orthogonality([[4, 3], [4, -3]], [1, 1])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_lengths_give_the_right_answer_or_a_remedy(scale):
    X = np.array([[2.0, 0], [3, 4]])
    assert_allclose(graded_rotation(X, scale * X[0], scale * X[1]), [[2, 0], [0, 5]], atol=1e-12)
    for measure in (orthogonality, compactness, Rocchio().fit, ICR().fit):
        with pytest.raises(ValueError, match="too large or too small to be squared"):
            measure(scale * X, [0, 1])
