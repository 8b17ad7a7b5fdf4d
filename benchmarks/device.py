"""Arrays on the default SYCL device, and checks of the launches that fill them."""

from collections.abc import Sequence

import dpnp

from benchmarks.case import Arrays, Launch, check_outputs


def to_device(arrays: Arrays) -> list[dpnp.ndarray]:
    copies = [dpnp.asarray(array) for array in arrays]
    copies[0].sycl_queue.wait()
    return copies


def checked(
    who: str,
    launch: Launch,
    arrays: Sequence[dpnp.ndarray],
    expected: Arrays,
    may_differ: float = 0,
) -> Launch:
    """Returns `launch`, once it has turned zeroed outputs into the expected ones."""
    outputs = arrays[-len(expected) :]
    for output in outputs:
        output[...] = 0
    outputs[0].sycl_queue.wait()
    launch()
    check_outputs(who, [dpnp.asnumpy(output) for output in outputs], expected, may_differ)
    return launch
