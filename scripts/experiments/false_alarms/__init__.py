"""How often each check objects to good data. Each module has a function `run()`; docs/checks.md has the figures."""

import importlib
import pkgutil


def false_alarms() -> None:
    for module in pkgutil.iter_modules(__path__):
        print(f"\n{module.name}", flush=True)
        importlib.import_module(f"{__name__}.{module.name}").run()
