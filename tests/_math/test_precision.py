"""TF32 is suspended while we work, and given back, by whichever of torch's switches it was on."""

import pytest
import torch

from orthoclass import ReduNet
from orthoclass._math.precision import own_precision

MATMUL = torch.backends.cuda.matmul
SWITCHES = {
    "precision": lambda: torch.set_float32_matmul_precision("high"),
    "allow_tf32": lambda: setattr(MATMUL, "allow_tf32", True),
    "fp32_precision": lambda: setattr(MATMUL, "fp32_precision", "tf32"),
}


@pytest.mark.skipif(not hasattr(MATMUL, "fp32_precision"), reason="torch 2.9 added this switch")
@pytest.mark.parametrize("switch", SWITCHES)
def test_tf32_is_off_inside_a_network_and_on_again_after_it(switch):
    seen = []

    def membership(z, residuals):
        seen.append(MATMUL.fp32_precision)
        return torch.softmax(-residuals, dim=1)

    SWITCHES[switch]()
    try:
        X = torch.eye(4)
        net = ReduNet(2, membership=membership).fit(X, [0, 0, 1, 1])
        net.transform(X), next(net.staged_transform(X)), net.to_module()(X)
        assert seen == ["ieee"] * 6
        assert MATMUL.fp32_precision == "tf32"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_so_is_cudnns_own_switch():
    assert torch.backends.cudnn.allow_tf32
    with own_precision():
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.skipif(not hasattr(MATMUL, "fp32_precision"), reason="torch 2.9 added this switch")
@pytest.mark.parametrize(
    ("backend", "chosen"), [(torch.backends.cudnn, "tf32"), (torch.backends.mkldnn, "bf16")]
)
def test_and_the_newer_switches_for_convolutions(backend, chosen):
    torch.backends.cudnn.rnn.fp32_precision = "ieee"  # now the older switch cannot be read
    backend.conv.fp32_precision = chosen
    try:
        with own_precision():
            assert backend.conv.fp32_precision == "ieee"
        assert backend.conv.fp32_precision == chosen
    finally:
        backend.conv.fp32_precision, torch.backends.cudnn.allow_tf32 = "none", True
