"""dpctl's queues, devices and events in compiled code."""

import operator
from typing import Any

import dpctl
from dpnp import tensor
from numba.core import types
from numba.extending import typeof_impl

from numba_ext.host.calls import Method, expose
from numba_ext.host.objects import Held


class Waitable(Held):
    def attribute(self, name: str) -> types.Type | None:
        return Method(f"{self}.wait", types.none) if name == "wait" else None


class Placement(Held):
    """What the `device` keyword of dpnp takes."""


QUEUE, EVENT, DEVICE = Waitable("SyclQueue"), Waitable("SyclEvent"), Placement("device")

typeof_impl.register(dpctl.SyclQueue, lambda *_: QUEUE)
typeof_impl.register(dpctl.SyclEvent, lambda *_: EVENT)
typeof_impl.register(dpctl.SyclDevice, lambda *_: DEVICE)
typeof_impl.register(tensor.Device, lambda *_: DEVICE)


def _comparison(*pair: types.Type, **_: Any) -> types.Type | None:
    return types.boolean if pair == (QUEUE, QUEUE) else None


expose(dpctl.SyclEvent, lambda *_, **__: EVENT)
expose(operator.eq, _comparison)
expose(operator.ne, _comparison)
