"""Calling Clarabel so that Ctrl-C is heard after each iteration, and not only at the end."""

from __future__ import annotations

import signal
from collections.abc import Callable, Sequence
from threading import current_thread, main_thread
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array

if TYPE_CHECKING:
    from cvxclust.engines.conic.scaling import Data, Scaling


class Answer(NamedTuple):
    """Clarabel's result under its own names, in the units of the unscaled data."""

    status: object
    x: Array
    z: Array
    obj_val: float
    solve_time: float
    iterations: int


def call_clarabel(
    data: Data,
    cones: Sequence[object],
    settings: object,
    scaling: Scaling | None = None,
    each_iteration: Callable[[], None] = lambda: None,
) -> Answer | None:
    """Return None if Clarabel fails with an error of its own.

    It swallows an exception in its callback, so one is noted there and raised afterwards.
    """
    import clarabel
    from scipy import sparse

    data, raised = scaling.data if scaling else data, list[BaseException]()
    quadratic = sparse.triu(data.get("P", sparse.csc_array((len(data["c"]),) * 2))).tocsc()

    def should_stop(_: object) -> bool:
        try:
            each_iteration()
        except BaseException as error:
            raised.append(error)
        return bool(raised)

    listens = current_thread() is main_thread()
    if listens:
        previous = signal.signal(signal.SIGINT, lambda *_: raised.append(KeyboardInterrupt()))
    try:
        solver = clarabel.DefaultSolver(quadratic, data["c"], data["A"], data["b"], cones, settings)
        solver.set_termination_callback(should_stop)
        raw = solver.solve()
    except BaseException:  # A panic in its Rust is no Exception.
        raw = None
    finally:
        if listens:
            signal.signal(signal.SIGINT, previous)
    if raised:
        raise raised[0]
    if raw is None:
        return None
    x, z = np.array(raw.x), np.array(raw.z)
    if scaling:
        x, z = scaling.primal(x), scaling.dual(z)
    return Answer(raw.status, x, z, raw.obj_val, raw.solve_time, raw.iterations)
