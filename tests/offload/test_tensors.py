"""PyTorch's tensors, against the same function as plain Python. With no card they are the CPU's."""

import pytest

import numba_ext as nx
from tests.device import DEVICE

WHERE = "cuda" if DEVICE == "cuda" else "cpu"


def compare(function, *tensors):
    import torch

    plain, offloaded = ([each.to(WHERE, copy=True) for each in tensors] for _ in range(2))
    with nx.profile() as launches:
        actual = nx.dpjit(function)(*offloaded)
    torch.testing.assert_close([actual, offloaded], [function(*plain), plain])
    return len(launches)


def randoms(*shape):
    import torch

    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_statements_are_fused():
    import torch

    def run(x):
        x[1:] += x[:1] * 2
        e = torch.exp(x - x.amax(dim=1, keepdim=True))
        return (e / e.sum(dim=1, keepdim=True)).clamp(0.1, 0.5).sqrt()

    assert compare(run, randoms(5, 7)) == 4


def test_its_own_rules_hold():
    import torch

    def run(x, n):
        return (
            (n * 0.5, n + x, n / 2, x.var(), (x + 1).max(0).indices, torch.max(x, -x), x.size(0)),
            (
                (x * 2).transpose(0, 0),
                torch.zeros_like(x, dtype=torch.int16),
                (x + 1).shape.numel(),
            ),
            (x.bfloat16() * 3, torch.sign(x * torch.nan), x.double().sum() * x, x @ x.T),
        )

    compare(run, randoms(3, 4), torch.arange(4))


def test_loops():
    import torch

    def run(x, out):
        total = 0.0
        for i in nx.prange(len(x)):
            out[i] = torch.sqrt(torch.abs(x[i]))
            total += x[i]
        for i in range(1, len(x)):
            x[i] += x[i - 1]
        return float(total)

    assert nx.dpjit(run)(torch.ones(3, device=WHERE), torch.ones(3, device=WHERE)) == 3
    assert compare(lambda x, out: round(run(x, out), 3), randoms(50), randoms(50)) == 2


def test_autograd_sees_array_statements():
    import torch

    x = torch.ones(3, device=WHERE, requires_grad=True)
    nx.dpjit(lambda x: (x * x + 1).sum())(x).backward()
    assert x.grad.tolist() == [2, 2, 2]
    saved = (y := x.detach() * 1) * x
    nx.dpjit(_bump)(y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()
    with (forward := torch.autograd.forward_ad).dual_level():
        tripled = nx.dpjit(lambda x: x * 3)(forward.make_dual(y, torch.ones_like(y)))
        assert forward.unpack_dual(tripled).tangent.tolist() == [3, 3, 3]


def _bump(y):
    y += 1


def test_its_own_views_methods_and_halves():

    def run(x):
        x[0, 0].fill_(7)
        made = x + 1
        made.t_()
        total = 0
        for k in range(2):
            x[1, k] = x.var()
            total += x[0, k]
        return made * 2, x.sum(1, True), x.half() * 0.001 * 70000.0, total.abs()

    compare(run, randoms(3, 4))


def test_autograd_sees_loops():
    import torch

    @nx.dpjit
    def run(out, x):
        for _ in range(3):
            out += x * x
        return out.sum()

    run(
        torch.zeros(2, device=WHERE), x := torch.ones(2, device=WHERE, requires_grad=True)
    ).backward()
    assert x.grad.tolist() == [6, 6]
