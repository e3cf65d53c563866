"""Options, printing and exit statuses that the commands share."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

Command = TypeVar("Command", bound=Callable[..., None])
EXIT_CHECK_FAILED, EXIT_BAD_INPUT, EXIT_RUN_FAILED = 1, 2, 3


def print_text(text: str, *, err: bool = False, nl: bool = True) -> None:
    """As `click.echo`, with control characters escaped."""
    from scenarios.rendering.display import escape_controls

    click.echo(escape_controls(text), err=err, nl=nl)


@contextlib.contextmanager
def exit_on_error() -> Iterator[None]:
    from actors import BadInput, RunFailed
    from actors.source_location import format_cause_traceback

    try:
        yield
    except BadInput as error:
        print_text(f"Error: {error}", err=True)
        sys.exit(EXIT_BAD_INPUT)
    except RunFailed as error:
        print_text(f"{format_cause_traceback(error)}Error: {error}", err=True)
        sys.exit(EXIT_RUN_FAILED)
    except OSError as error:  # such as a full temporary directory
        location = f"{error.filename}: " if error.filename else ""
        print_text(f"Error: {location}{error.strerror or error}.", err=True)
        sys.exit(EXIT_RUN_FAILED)
    except MemoryError:
        click.echo("Error: the machine ran out of memory. Try a smaller job.", err=True)
        sys.exit(EXIT_RUN_FAILED)


def complete_scenario(_: click.Context, __: click.Parameter, prefix: str) -> list[CompletionItem]:
    """Complete the names of scenarios that start with `prefix`, or else a file path."""
    from scenarios.config import catalog

    names = [
        CompletionItem(name) for name in catalog.list_scenario_names() if name.startswith(prefix)
    ]
    return names or [CompletionItem(prefix, type="file")]


scenario_argument = click.argument("scenario", shell_complete=complete_scenario)


def _check_single_file(
    _: click.Context, __: click.Parameter, files: tuple[Path, ...]
) -> Path | None:
    if len(files) > 1:
        raise click.BadParameter("give one table. For a table for each holder, set data.files.")
    return files[0] if files else None


def add_input_options(*, data_help: str, settings_help: str) -> Callable[[Command], Command]:
    """Return a decorator that adds --data, --set and --json."""
    options = (
        click.option("--json", "as_json", is_flag=True, help="Print one JSON document."),
        click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help=settings_help),
        click.option(
            "--data",
            type=click.Path(path_type=Path),
            multiple=True,
            callback=_check_single_file,
            metavar="FILE",
            help=data_help,
        ),
    )

    def add_options(command: Command) -> Command:
        for option in options:
            command = option(command)
        return command

    return add_options


def add_scenario_options(command: Command) -> Command:
    add_options: Callable[[Command], Command] = add_input_options(
        data_help="Use this table, in place of the scenario's data, n and l.",
        settings_help="Set a key, such as k=4 or data.decimals=2. May be repeated.",
    )
    return scenario_argument(add_options(command))


def run_and_print(
    function: Callable[..., Any], settings: tuple[str, ...], as_json: bool, **options: Any
) -> Any:
    """Call an API `function` and print its result. With `as_json`, other output goes to stderr."""
    from scenarios.config.scenario import parse_setting
    from scenarios.files.output import OutputError

    with exit_on_error():
        try:
            with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
                result = function(
                    settings=dict(map(parse_setting, settings)), progress=True, **options
                )
        except OutputError as error:
            if error.result is not None:
                _print_document(error.result, as_json)
            raise
        _print_document(result, as_json)
    return result


def _print_document(result: Any, as_json: bool) -> None:
    from scenarios.rendering.display import create_console

    if as_json:
        with contextlib.redirect_stdout(sys.stderr):  # `to_dict` may call the user's code
            document = result.to_dict()
        click.echo(json.dumps(document))
    else:
        create_console().print(result)
