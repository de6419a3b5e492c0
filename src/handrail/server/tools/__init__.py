"""Every tool, by subject. A module here is found by itself: decorate a function with `tool`."""

import importlib
import pkgutil

from handrail.server.toolkit import Tool


def all_tools() -> dict[str, Tool]:
    names = (f"{__name__}.{found.name}" for found in pkgutil.iter_modules(__path__))
    modules = map(importlib.import_module, names)
    return {item.name: item for module in modules for item in vars(module).values() if isinstance(item, Tool)}
