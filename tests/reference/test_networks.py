import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from torch.testing import assert_close

from orthoclass import rate_reduction, reference
from orthoclass.reference.networks import dense_operator, sphere, woodbury_operator

rng = np.random.default_rng(0)
X, X_new = sphere(torch.tensor(rng.normal(size=(21, 40)))), torch.tensor(rng.normal(size=(5, 40)))
y = torch.tensor(rng.permutation(np.repeat([0, 1, 2], [11, 6, 4])))


@pytest.mark.parametrize("operator", [dense_operator, woodbury_operator])
def test_operators_are_the_printed_inverse(operator):
    assert_close(operator(X, 7.0), 7 * torch.linalg.inv(torch.eye(40) + 7 * X.T @ X))


@pytest.mark.parametrize("membership", ["paper", RandomForestClassifier(5, random_state=0)])
def test_imp_redunet_has_the_features_of_redunet(membership):
    dense = reference.redunet(X, y, X_new, membership=membership)
    improved = reference.redunet(X, y, X_new, membership=membership, woodbury=True)
    assert_close(improved, dense, atol=1e-11, rtol=0)
    assert (dense[0] - X).abs().max() > 0.05


def test_a_redunet_layer_is_a_gradient_step():
    Z = X.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(rate_reduction(Z, y), Z)
    stepped = reference.redunet(X, y, X_new, n_layers=1, membership="balanced")[0]
    assert_close(stepped, sphere(X + 0.05 * gradient))


def test_a_class_wise_layer_is_that_step_only_if_the_classes_are_orthogonal():
    apart = X * (torch.arange(40) % 3 == y[:, None])
    for data, same in [(apart, True), (X, False)]:
        joint = reference.redunet(data, y, X_new, n_layers=1, membership="balanced")[0]
        split = reference.multi_redunet(data, y, X_new, n_layers=1)[0]
        assert torch.allclose(joint, split) == same


def test_misspelt_options():
    with pytest.raises(ValueError, match="'each', 'last'"):
        reference.multi_redunet(X, y, X_new, normalize="first")
    with pytest.raises(ValueError, match="'paper', 'balanced'"):
        reference.redunet(X, y, X_new, membership="papr")
