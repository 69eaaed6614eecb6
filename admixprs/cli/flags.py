"""Turn an options dataclass into the flags of a typer command."""

import dataclasses
import inspect
from collections.abc import Iterator
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from admixprs.errors import UsageError
from admixprs.options.declare import Options, default_of, flag_of, takes_several


def _fields_by_group(options: type[Options]) -> Iterator[tuple[str, dataclasses.Field[Any]]]:
    """Each field with its heading in --help, which is the docstring of the class that declares it."""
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


def signature_of(options: type[Options]) -> inspect.Signature:
    """A function signature with a parameter for each field, from which typer builds the flags."""
    parameters = []
    for heading, field in _fields_by_group(options):
        default = default_of(field)
        several = takes_several(field)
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


def repeat_list_flags(options: type[Options], words: list[str]) -> list[str]:
    """Rewrite PLINK's `--flag a b` as the parser's `--flag a --flag b`, and refuse a repeated flag of one value."""
    several = {flag_of(field.name): takes_several(field) for field in dataclasses.fields(options)}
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
