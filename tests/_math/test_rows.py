"""Products that are cut into pieces, against the plain product."""

import pytest
import torch
from torch.testing import assert_close

from orthoclass._math.rows import inner, lower_gram


@pytest.mark.parametrize("d", [50, 8192, 8199])
def test_products_of_short_and_long_rows(d):
    A = torch.randn(70, d, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert_close(inner(A[:3], A, A.device), A[:3] @ A.T, rtol=0, atol=1e-10)
    assert_close(inner(A.T.contiguous().T, A[:1], A.device), A @ A[:1].T, rtol=0, atol=1e-10)
    assert_close(lower_gram(A).tril(), (A @ A.T).tril(), rtol=0, atol=1e-10)
