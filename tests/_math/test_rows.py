"""Products and solutions that take a way of their own at large sizes, against the plain ones."""

import pytest
import scipy.sparse as sp
import torch
from torch.testing import assert_close

from orthoclass._math import rows
from orthoclass._math.networks.shares import Shares
from orthoclass._math.rows import inner, lower_gram, product, solve, unit_rows


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("batch", [(), (2,)])
def test_symmetric_products(batch):
    A = normal(*batch, 203, 131)
    assert_close(lower_gram(A).tril(), (A @ A.mT).tril(), rtol=0, atol=1e-11)


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("n", [260, 300])
@pytest.mark.parametrize("enabled", [True, False])
def test_large_products_in_single_precision(batch, n, enabled, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", enabled)
    A, B = normal(*batch, n, 270), normal(*batch, 280, 270).flip(-1).mT
    for right in (B, B.contiguous()):
        assert_close(product(A.float(), right.float()).double(), A @ B, rtol=0, atol=5e-4)


def test_a_large_product_keeps_its_gradient():
    A, B = normal(260, 270).float().requires_grad_(), normal(280, 270).float().T
    product(A, B).sum().backward()
    assert_close(A.grad, B.sum(dim=1).expand_as(A), rtol=0, atol=1e-4)


def test_single_precision_is_widened_in_pieces(monkeypatch):
    monkeypatch.setattr(rows, "CACHED", 100)
    A, B = normal(11, 30).float(), normal(3, 30)
    assert_close(inner(A, B, A.device), A.double() @ B.T, rtol=0, atol=1e-13)
    assert torch.equal(unit_rows(A, torch.float32), unit_rows(A).float())


@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_triangular_system_and_its_transpose(batch):
    B = normal(*batch, 5, 9)
    L = torch.linalg.cholesky(B @ B.mT)
    assert_close(L @ solve(L, B), B)
    assert_close(L.mT @ solve(L, B, transposed=True), B)


@pytest.mark.parametrize("kind", [torch.tensor, sp.csr_array])
@pytest.mark.parametrize("one_hot", [True, False])
def test_the_shares_of_all_classes_are_added(kind, one_hot):
    total, P, Q = normal(40, 9), normal(4, 40, 50), normal(4, 50, 9).relu()
    pi = torch.eye(4).double().repeat(1, 10) if one_hot else normal(4, 40).softmax(dim=0)
    shares = Shares.of(pi, P)
    assert (shares.rows is not None) == one_hot
    found = shares.add_product(kind(Q.flatten(0, 1).numpy()), total.clone())
    assert_close(found, total + torch.einsum("kn,kns,ksr->nr", pi, P, Q))
