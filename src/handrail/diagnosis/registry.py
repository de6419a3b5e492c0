"""A check is an async generator of findings, in any module of this package, that `check` decorates.

Its parameters name the inputs that it wants. Every subject offers `ask`, the collector of facts, and:

    host     nothing more
    unit     service     for the state of the unit that was named, and of its timer or its service
    cause    service     for what can keep a unit from running; check_health asks these too
    service  service, services, unit (its name), running, started, owns_socket, owns_denial
    path     walk, person, under (the resolved path), owns_denial
    mount    the same, and mount: for a path on a file system that can hold files
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeVar, get_args

from handrail import diagnosis
from handrail.diagnosis.collector import Findings

Subject = Literal["host", "unit", "cause", "service", "path", "mount"]
F = TypeVar("F", bound=Callable[..., Findings])


@dataclass(frozen=True)
class _Check:
    rank: int
    function: Callable[..., Findings]
    units: Container[object] | None


_CHECKS: dict[str, list[_Check]] = {subject: [] for subject in get_args(Subject)}


def check(units: Container[object] | None = None, **ranks: int) -> Callable[[F], F]:
    """Each keyword is a subject. Within a severity, the findings of a lower rank come first.

    A check with `units` runs for those services alone, and for every host.
    """

    def register(function: F) -> F:
        for subject, rank in ranks.items():
            _CHECKS[subject].append(_Check(rank, function, units if subject == "service" else None))
        return function

    return register


def checks_for(subject: Subject, **inputs: object) -> list[Findings]:
    """This starts each check of the subject, with the inputs that it asks for."""
    _import_checks()
    started = []
    for each in sorted(_CHECKS[subject], key=lambda each: (each.rank, each.function.__module__)):
        wanted = inspect.signature(each.function).parameters
        if each.units is None or inputs["unit"] in each.units:
            started.append(each.function(**{name: inputs[name] for name in wanted if name in inputs}))
    return started


@cache
def _import_checks() -> None:
    for module in pkgutil.walk_packages(diagnosis.__path__, f"{diagnosis.__name__}."):
        importlib.import_module(module.name)
