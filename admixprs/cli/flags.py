"""Turn an options dataclass into the flags of a typer command."""

import dataclasses
import inspect
import typing
from collections.abc import Iterator
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from admixprs.errors import UsageError
from admixprs.options.declare import Options, default_of, flag_of


def _fields_by_group(options: type[Options]) -> Iterator[tuple[str, dataclasses.Field[Any]]]:
    fields = {field.name: field for field in dataclasses.fields(options)}
    for group in options.__mro__:
        for name in inspect.get_annotations(group):
            if name in fields:
                yield "Options" if group is options else str(group.__doc__), fields.pop(name)


class GroupedHelp(TyperCommand):
    """Plain help under the groups' headings. Loading rich would double the time that --help takes."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[Any]] = {}
        for flag in self.params:
            groups.setdefault(getattr(flag, "rich_help_panel", ""), []).append(flag.get_help_record(ctx))
        for heading, rows in groups.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def _takes_several(field: dataclasses.Field[Any]) -> bool:
    return isinstance(default_of(field), list)


def signature_of(options: type[Options]) -> inspect.Signature:
    parameters = []
    for heading, field in _fields_by_group(options):
        default, several = default_of(field), _takes_several(field)
        help_text = field.metadata["help"]
        if default not in (None, [], False) or (default is not False and default == 0):
            help_text += f" Default: {','.join(map(str, default)) if several else default}."
        flag = typer.Option(
            flag_of(field.name),
            metavar=field.metadata["metavar"],
            help=help_text,
            rich_help_panel=heading,
            show_default=False,
        )
        kind: Any = list[str] | None if several else field.type
        parameters.append(
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None if several else default,
                annotation=Annotated[kind, flag],
            )
        )
    return inspect.Signature(parameters)


def build_options(options: type[Options], given: dict[str, Any]) -> Options:
    """The dataclass from parsed flags. Lists, except of files, may also be written with commas."""
    values = {name: value for name, value in given.items() if value is not None}
    for field in dataclasses.fields(options):
        if field.name in values and _takes_several(field) and not field.metadata["metavar"].endswith("FILE..."):
            (element,) = typing.get_args(field.type)
            words = [word for value in values[field.name] for word in value.split(",") if word]
            try:
                values[field.name] = [element(word) for word in words]
            except ValueError:
                raise UsageError(f"{flag_of(field.name)} takes numbers, not '{' '.join(words)}'.") from None
    return options(**values)


def repeat_list_flags(options: type[Options], words: list[str]) -> list[str]:
    """PLINK's `--flag a b` as the parser's `--flag a --flag b`. A flag of one value may stand only once."""
    several = {flag_of(field.name): _takes_several(field) for field in dataclasses.fields(options)}
    result: list[str] = []
    flag = ""
    for word in words:
        if word.startswith("--") or word == "-h":
            flag = word
            if several.get(flag) is False and flag in result:
                raise UsageError(f"{flag} is given twice, but takes one value.")
        elif several.get(flag) and result[-1] != flag:
            result.append(flag)
        result.append(word)
    return result
