"""The networks as torch modules: outputs, gradients, export, and what a user may change."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.linear_model import LogisticRegression
from torch.autograd import gradcheck
from torch.testing import assert_close

from orthoclass import MultiReduNet, ReduNet, save
from orthoclass.reference.networks import dense_operator, sphere

SHAPES = {"wide": (15, 40), "tall": (45, 6), "small classes": (15, 12), "sparse": (15, 40)}
kinds = pytest.mark.parametrize("kind", SHAPES)


def data(kind="wide"):
    """Return training rows, their labels, and new rows."""
    (m, d), rng = SHAPES[kind], np.random.default_rng(0)
    y = np.minimum(np.arange(m + 4) % 4, 2)
    X = rng.normal(size=(m + 4, d)) + rng.normal(size=(3, d))[y]
    X, y = torch.tensor(X * (X > 0) if kind == "sparse" else X), torch.tensor(y)
    return X[:m], y[:m], X[m:]


def fitted(net, kind="wide"):
    X, y, _ = data(kind)
    return net.fit(sp.csr_array(X.numpy()) if kind == "sparse" else X, y)


@kinds
@pytest.mark.parametrize("output", ["input", "span"])
def test_the_module_gives_what_transform_does_in_any_precision(Net, kind, output):
    net, (X, _, X_new) = fitted(Net(3, output=output), kind), data(kind)
    rows, module = torch.cat([X, X_new, 0 * X[:1]]), net.to_module()
    expected = net.transform(rows)
    assert not list(module.parameters())
    assert_close(module(rows), expected, atol=1e-9, rtol=0)
    assert_close(module(rows.view(2, -1, X.shape[1])).flatten(0, 1), module(rows))
    assert module(rows[:0]).shape == (0, expected.shape[1])
    with torch.autocast("cpu"):
        assert_close(module.float()(rows.float()), expected.float(), atol=1e-4, rtol=0)
    assert torch.equal(net.transform(rows), expected)


def test_float32_is_safe_with_nearly_dependent_samples(Net):
    X, y, X_new = data()
    X[1] = X[0] + 1e-4 * X[1]
    net = Net().fit(X, y)
    assert_close(net.to_module().float()(X_new).float(), net.transform(X_new).float())


@kinds
@pytest.mark.parametrize("output", ["input", "span"])
def test_the_gradients_of_the_samples_are_right(Net, kind, output):
    net, X_new = fitted(Net(2, lam=3.0, output=output), kind), data(kind)[2].requires_grad_()
    assert gradcheck(net.transform, X_new, fast_mode=True)
    assert gradcheck(net.to_module(), X_new, fast_mode=True)
    assert all(Z.requires_grad for Z in net.staged_transform(X_new))
    with torch.no_grad():
        assert not net.transform(X_new).requires_grad


def test_training_rows_and_zero_rows_have_gradients_too(Net):
    X, y, _ = data()
    double, single = (Net(2, lam=3.0).fit(A, y) for A in (X, X.float()))
    assert gradcheck(double.transform, X[:3].clone().requires_grad_(), fast_mode=True)

    def gradient(function):
        rows = torch.cat([X[:3], 0 * X[:1]]).requires_grad_()
        return torch.autograd.grad(function(rows)[:, 0].sum(), rows)[0]

    for function in (single.transform, single.to_module(), double.to_module().float()):
        assert_close(gradient(function), gradient(double.transform), atol=1e-5, rtol=0)


@kinds
def test_the_gradients_of_the_operators_are_right(Net, kind):
    module, X_new = fitted(Net(2, lam=3.0), kind).to_module(trainable=True), data(kind)[2]
    names, values = zip(*module.named_parameters(), strict=True)
    assert {name.split(".")[1] for name in names} == {"0", "1"}

    def output(*values):
        return torch.func.functional_call(module, dict(zip(names, values, strict=True)), X_new)

    assert gradcheck(output, values, fast_mode=True)


@kinds
def test_fine_tuning_lowers_a_loss_and_leaves_the_estimator_alone(Net, kind):
    net, (X, _, X_new) = fitted(Net(2, lam=3.0), kind), data(kind)
    module, before, rows = (
        net.to_module(trainable=True),
        net.transform(X_new),
        torch.cat([X, X_new]),
    )
    optimiser, losses = torch.optim.SGD(module.parameters(), lr=0.1), []
    for _ in range(3):
        optimiser.zero_grad()
        losses.append(module(rows)[:, 0].mean())
        losses[-1].backward()
        optimiser.step()
    assert losses[2] < losses[1] < losses[0]
    assert_close(module(rows).norm(dim=1), torch.ones(len(rows), dtype=rows.dtype))
    assert torch.equal(net.transform(X_new), before)
    again = net.to_module()
    again.load_state_dict(module.state_dict())
    assert_close(again(rows), module(rows))
    assert_close(pickle.loads(pickle.dumps(module))(rows), module(rows))


@pytest.mark.parametrize("Net", [ReduNet, MultiReduNet])
def test_an_exported_program_takes_other_rows(Net):
    X, y, X_new = (A.float() if A.is_floating_point() else A for A in data())
    module = Net(1).fit(X, y).to_module()
    program = torch.export.export(module, (X_new,), dynamic_shapes=[{0: torch.export.Dim("n")}])
    assert_close(program.module()(X), module(X))


@kinds
def test_the_module_can_be_mapped_over_samples(Net, kind):
    module, X_new = fitted(Net(2), kind).to_module(), data(kind)[2]
    assert_close(torch.vmap(module)(X_new), module(X_new))


@pytest.mark.parametrize("kind", ["wide", "sparse"])
def test_nothing_is_as_large_as_a_square_of_the_features(Net, kind):
    tensors = fitted(Net(), kind).to_module().state_dict().values()
    assert max(tensor.numel() for tensor in tensors) < 40 * 40


@kinds
def test_the_operators_are_the_paper_s(Net, kind):
    net, (X, y, X_new) = fitted(Net(2), kind), data(kind)
    module, Z = net.to_module(), torch.as_tensor(net.training_features(1))
    if getattr(net, "normalize", None) == "last":  # its features are not at unit length
        Z, layer = sphere(X), module.layers[0]
    else:
        layer = module.layers[1]
    z, x = module.encode(X_new), sphere(X_new)
    for j in range(3):
        alpha_j = net.alpha_ * len(y) / int((y == j).sum())
        Cx = x @ dense_operator(Z[y == j], alpha_j)
        assert_close(module.decode(layer.C(z, j), X_new), Cx)
        assert_close(layer.residuals(z)[:, j], Cx.norm(dim=1) / alpha_j)
        Ez, rows = (layer.E(z), Z) if isinstance(net, ReduNet) else (layer.E(z, j), Z[y == j])
        assert_close(module.decode(Ez, X_new), x @ dense_operator(rows, net.alpha_))
    with pytest.raises(IndexError, match="0 to 2"):
        layer.C(z, 3)


@kinds
def test_the_layers_can_be_cut_and_extended(Net, kind):
    net, X_new = fitted(Net(3), kind), data(kind)[2]
    module, stages = net.to_module(), [sphere(X_new), *net.staged_transform(X_new)]
    layers, module.layers = module.layers, module.layers[:0]
    for layer, expected in zip(layers, stages, strict=False):
        assert_close(module(X_new), expected)
        module.layers.append(copy.deepcopy(layer))
    assert_close(module(X_new), stages[3])


def nearest(z, residuals):
    return torch.nn.functional.one_hot(residuals.argmin(dim=1), residuals.shape[1])


def softmax_of_3(z, residuals):
    return torch.softmax(-3 * residuals, dim=1)


@kinds
def test_a_function_as_the_membership(Net, kind, tmp_path):
    X_new, soft = data(kind)[2], fitted(Net(2, lam=3.0), kind)
    own = fitted(Net(2, membership=softmax_of_3), kind)
    for net in (own, pickle.loads(pickle.dumps(own))):
        assert_close(net.transform(X_new), soft.transform(X_new))
    with pytest.raises(TypeError, match="a function as its membership"):
        save(own, tmp_path / "net.npz")

    module, hard = soft.to_module(), soft.to_module()
    for layer in hard.layers:
        layer.sharpness = 1e9 * layer.sharpness
    module.set_membership(nearest)
    assert_close(module(X_new), hard(X_new))
    module.set_membership(None)
    assert_close(module(X_new), soft.transform(X_new))
    module.set_membership(lambda z, residuals: residuals[:, 0])
    with pytest.raises(ValueError, match=r"shape \(4, 3\), but it returned shape \(4,\)"):
        module(X_new)


def test_a_module_as_the_membership_is_trained_with_the_network():
    class Learnt(torch.nn.Linear):
        def forward(self, z, residuals):
            return super().forward(residuals).softmax(dim=1)

    module, rule = fitted(MultiReduNet(2)).to_module(), Learnt(3, 3).double()
    module.set_membership(rule)
    assert len(list(module.parameters())) == 2
    module(data()[2])[:, 0].sum().backward()
    assert rule.weight.grad.any()
    module.set_membership(nearest)
    assert not list(module.parameters())


def test_what_has_no_gradient_is_refused():
    net, X_new = fitted(ReduNet(1, membership=LogisticRegression())), data()[2]
    for call in (net.to_module, lambda: net.transform(X_new.clone().requires_grad_())):
        with pytest.raises(ValueError, match=r"no gradient.*X\.detach"):
            call()


@pytest.mark.parametrize("X", [np.ones((2, 40)), torch.ones(2, 39)], ids=["array", "narrow"])
def test_the_module_names_what_it_takes(X):
    with pytest.raises(ValueError, match="last dimension is 40"):
        fitted(ReduNet(1)).to_module()(X)


def test_a_model_fitted_in_inference_mode_has_gradients(Net):
    with torch.inference_mode():
        net = fitted(Net(1, lam=3.0))
    assert gradcheck(net.transform, data()[2].requires_grad_(), fast_mode=True)


class Tempered(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.sharpness = torch.nn.Parameter(torch.tensor(3.0, dtype=torch.float64))

    def forward(self, z, residuals):
        return (-self.sharpness * residuals).softmax(dim=1)


@pytest.mark.parametrize(("convert", "device"), [(sp.csr_array, None), (np.asarray, "cpu:0")])
def test_a_membership_module_gets_its_gradient_through_a_copy(Net, convert, device):
    (X, y, X_new), slopes = data("sparse"), []
    for net, rows in [(Net(2), X), (Net(2, device=device), convert(X.numpy()))]:
        net.set_params(membership=Tempered()).fit(rows, y)
        net.transform(X_new.clone().requires_grad_())[:, 0].sum().backward()
        slopes.append(net.membership.sharpness.grad)
    assert slopes[0] != 0
    assert_close(*slopes)
