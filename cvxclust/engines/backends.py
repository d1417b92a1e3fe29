"""A backend by its name."""

from __future__ import annotations

from cvxclust.base.errors import InputError
from cvxclust.engines.conic.backend import Clarabel, Conic, Scs
from cvxclust.engines.outcome import Backend
from cvxclust.engines.own import Auto, Own

BACKENDS: dict[str, Backend] = {
    backend.name: backend for backend in (Auto(), Own(), Scs(), Clarabel())
}


def backend_named(name: object) -> Backend:
    if (key := str(name).lower()) in BACKENDS:
        return BACKENDS[key]
    import cvxpy as cp

    if key.upper() not in cp.installed_solvers():
        raise InputError(
            f"Unknown backend {name!r}. Use 'auto', 'admm', 'scs', 'clarabel' "
            "or another installed CVXPY solver that takes semidefinite cones."
        )
    return Conic(key)
