"""How an option is declared once, for the command line and for Python callers."""

import dataclasses
import math
import os
import re
import shlex
import typing
from collections.abc import Iterable, Mapping, Sequence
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


def takes_several(field: dataclasses.Field[Any]) -> bool:
    return isinstance(default_of(field), list)


def name_and_path(word: str) -> tuple[str | None, str]:
    """Split NAME=FILE. The name is None for a plain path, and for an existing file whose own name holds an =."""
    named = None if os.path.exists(word) else re.fullmatch(r"([\w.+-]+)=(.+)", word)
    return (named[1], named[2]) if named else (None, word)


def given_paths(options: Any, *names: str) -> list[str]:
    """The paths given to the options `names`, without any NAME= in front. An option that is absent gives none."""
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
    """Parses and checks each field by its declaration, so that Python callers and the command line write alike."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            given = getattr(self, field.name)
            setattr(self, field.name, default_of(field) if given is None else _parsed(field, given))


def _parsed(field: dataclasses.Field[Any], given: Any) -> Any:
    words = _as_words(given)
    if not takes_several(field):
        if len(words) != 1:
            raise UsageError(f"{flag_of(field.name)} takes one value, not {len(words)}.")
        return _value_of(field, words[0])
    if not field.metadata["metavar"].endswith("FILE..."):  # a comma may be part of a file's name
        words = [part for word in words for part in word.split(",") if part]
    return [_value_of(field, word) for word in words]


def _as_words(given: Any) -> list[str]:
    """A Python value as the words that would follow its flag."""
    if isinstance(given, Mapping):
        return [f"{name}={word}" for name, value in given.items() for word in _as_words(value)]
    if isinstance(given, str | bytes | os.PathLike):
        return [os.fsdecode(given)]
    if isinstance(given, Iterable):
        return [word for value in given for word in _as_words(value)]
    return [str(given)]


def _value_of(field: dataclasses.Field[Any], word: str) -> Any:
    """The word in the field's type, checked against its choices or bounds."""
    flag = flag_of(field.name)
    kind: Any = (typing.get_args(field.type) or [field.type])[0]  # the T of T, list[T] or T | None
    if kind is bool:
        if word not in ("True", "False", "1", "0"):
            raise UsageError(f"{flag} is True or False, not '{word}'.")
        return word in ("True", "1")
    if kind is str:
        if (choices := field.metadata["choices"]) and word not in choices:
            raise UsageError(f"{flag} must be one of {', '.join(choices)}, not '{word}'.")
        return word
    try:
        number = kind(word)
    except ValueError:
        raise UsageError(f"{flag} takes {'whole ' * (kind is int)}numbers, not '{word}'.") from None
    low, high = field.metadata["low"], field.metadata["high"]
    if not (math.isfinite(number) and low <= number <= high):
        bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise UsageError(f"{flag} must be {bounds}, not {number:g}.")
    return number
