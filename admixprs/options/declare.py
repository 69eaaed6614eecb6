"""How an option is declared once, for the command line and for Python callers."""

import dataclasses
import math
import os
import re
import shlex
from collections.abc import Sequence
from typing import Any

from admixprs.errors import UsageError


def option(
    default: Any,
    metavar: str | None,
    help: str,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    choices: Sequence[str] = (),
) -> Any:
    """A dataclass field that is also a flag. A list as `default` makes a flag that takes several values."""
    metadata = {"metavar": metavar, "help": help, "low": low, "high": high, "choices": choices}
    if isinstance(default, list):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def flag_of(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def default_of(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def name_and_path(word: str) -> tuple[str | None, str]:
    """Of NAME=FILE. A file whose own name holds an = stays whole."""
    named = None if os.path.exists(word) else re.fullmatch(r"([\w.+-]+)=(.+)", word)
    return (named[1], named[2]) if named else (None, word)


def given_paths(options: Any, *names: str) -> list[str]:
    """The files of those flags that the command has, without any NAME= in front."""
    given: list[Any] = [getattr(options, name, None) or [] for name in names]
    words = [word for value in given for word in ([value] if isinstance(value, str) else value)]
    return [name_and_path(word)[1] for word in words]


def as_flags(options: Any) -> str:
    """The options that differ from their defaults, as a shell would take them."""
    words: list[str] = []
    for field in dataclasses.fields(options):
        value = getattr(options, field.name)
        if value != default_of(field):
            values = [] if value is True else value if isinstance(value, list) else [value]
            words += [flag_of(field.name), *map(str, values)]
    return shlex.join(words)


@dataclasses.dataclass(kw_only=True)
class Options:
    """Checks each field against its declaration. One value may stand for a list, and a Path for text."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            given = getattr(self, field.name)
            values = [_checked(field, value) for value in (given if isinstance(given, list | tuple) else [given])]
            setattr(self, field.name, values if isinstance(default_of(field), list) else values[0])


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    low, high, choices = (field.metadata[key] for key in ("low", "high", "choices"))
    if isinstance(value, int | float) and not (math.isfinite(value) and low <= value <= high):
        bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise UsageError(f"{flag_of(field.name)} must be {bounds}, not {value:g}.")
    if choices and value is not None and value not in choices:
        raise UsageError(f"{flag_of(field.name)} must be one of {', '.join(choices)}, not '{value}'.")
    return os.fspath(value) if isinstance(value, os.PathLike) else value
