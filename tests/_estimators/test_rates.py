import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

from orthoclass import coding_rate, rate_reduction


def literal(Z, eps2):
    m, d = Z.shape
    return np.linalg.slogdet(np.eye(d) + d / (m * eps2) * Z.T @ Z)[1] / 2


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, sp.csr_array, torch.tensor])
@pytest.mark.parametrize("shape", [(12, 40), (40, 5)])
def test_rates_are_the_formulae(shape, wrap):
    Z = np.random.default_rng(0).normal(size=shape)
    y = np.array(["b", "a", "a", "c"] * (len(Z) // 4))
    within = sum(np.mean(y == j) * literal(Z[y == j], 0.3) for j in "abc")
    given = wrap(Z)
    with torch.device("meta"):  # would catch a tensor made on the default device
        R, reduction = coding_rate(given, 0.3), rate_reduction(given, y, 0.3)
    assert float(R) == pytest.approx(literal(Z, 0.3), abs=1e-10)
    assert float(reduction) == pytest.approx(literal(Z, 0.3) - within, abs=1e-10)


@pytest.mark.parametrize("shape", [(4, 6), (8, 3)])
def test_the_gradient_matches_finite_differences(shape):
    Z = torch.tensor(np.random.default_rng(0).normal(size=shape), requires_grad=True)
    assert torch.autograd.gradcheck(lambda Z: rate_reduction(Z, torch.arange(len(Z)) % 2), Z)


def test_vmap_and_compile():
    Z, y = torch.tensor(np.random.default_rng(0).normal(size=(3, 6, 4))), [0, 1, 1] * 2
    expected = torch.tensor([literal(z.numpy(), 0.1) for z in Z])
    torch.testing.assert_close(torch.vmap(coding_rate)(Z), expected)
    reductions = torch.vmap(lambda z: rate_reduction(z, y))(Z)
    torch.testing.assert_close(reductions, torch.stack([rate_reduction(z, y) for z in Z]))
    compiled = torch.compile(coding_rate, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(Z[0]), expected[0])


def test_many_identical_float32_rows():
    row = np.random.default_rng(0).normal(size=512)
    Z = torch.tensor(row / np.linalg.norm(row), dtype=torch.float32).repeat(1000, 1)
    R = coding_rate(Z.requires_grad_(), eps2=0.01)
    R.backward()
    assert R.dtype == torch.float32
    assert R.item() == pytest.approx(np.log(1 + 512 / 0.01) / 2, rel=1e-6)
    assert Z.grad.isfinite().all()


def test_a_hundred_thousand_rows_need_no_matrix_over_samples():
    Z = np.random.default_rng(0).normal(size=(100_000, 8))  # such a matrix would take 80 GB
    assert 0 < rate_reduction(Z, np.arange(100_000) % 2) < 1e-3


def test_one_class_reduces_nothing_and_lone_samples_are_fine():
    Z = torch.eye(3, dtype=torch.float64)
    assert rate_reduction(Z, [5, 5, 5]) == 0
    assert rate_reduction(Z, [0, 4, 9]).item() == pytest.approx(1.5 * np.log(11) - np.log(31) / 2)


def test_bad_input():
    with pytest.raises(ValueError, match="eps2=0 is not valid"):
        coding_rate(np.eye(2), eps2=0)
    with pytest.raises(ValueError, match="row 1, column 0"):
        coding_rate(torch.tensor([[1.0], [torch.nan]]))
    with pytest.raises(ValueError, match="2-D tensor"):
        coding_rate(torch.ones(3))


def test_a_sparse_tensor_keeps_its_graph():
    Z = torch.tensor([[1.0, 0, 2], [0, 3, 0], [0, 1, 1]], requires_grad=True)
    (expected,) = torch.autograd.grad(rate_reduction(Z, [0, 1, 1]), Z)
    (found,) = torch.autograd.grad(rate_reduction(Z.to_sparse(), [0, 1, 1]), Z)
    assert torch.allclose(found[Z != 0], expected[Z != 0])


@pytest.mark.parametrize("measure", [coding_rate, lambda Z: rate_reduction(Z, np.arange(40) % 2)])
def test_rows_too_long_for_the_distortion_get_a_remedy(measure):
    Z = np.tile(np.random.default_rng(0).normal(size=(40, 2)), 10)
    with pytest.raises(ValueError, match="Scale them to unit length"):
        measure(1e10 * Z)
