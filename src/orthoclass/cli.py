"""The command ``orthoclass``. It runs the notebooks, whose parameters are its options.

Whatever is slow to import, or belongs to an extra, is imported by the command that needs it.
"""

import ast
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import click

import orthoclass

PACKAGE = Path(__file__).parent  # a wheel carries the notebooks, and a clone has its own
NOTEBOOKS = (PACKAGE if (PACKAGE / "notebooks").is_dir() else PACKAGE.parents[1]) / "notebooks"
EXTRAS = {"distributed": "cluster", "transformers": "backbone"} | dict.fromkeys(
    ("IPython", "matplotlib", "nbconvert", "nbformat", "rdata", "tabulate", "traitlets"),
    "notebooks",
)
READING = {  # the arguments of read_table
    "label": ("COLUMN", "the column of labels"),
    "labels_from": ("FILE", "a second file that holds the labels"),
    "groups": ("COLUMN", "the column that names the subjects; False if the rows are independent"),
    "ignore": ("COLUMN", "a column to leave out"),
    "keep": ("COLUMN", "a column that is a feature, whatever it looks like"),
    "missing": ("TEXT", "what else stands for a missing cell, such as -999"),
    "relabel": ("OLD NEW", "a new name for a label"),
    "drop": ("LABEL", "a label whose samples to leave out"),  # relabel={LABEL: None}
    "samples": ("rows|columns", "what a sample is in the file"),
    "id_column": ("COLUMN", "the column that names the samples, or False"),
    "header": (
        "LINE",
        "the line with the columns' names, from 1, or False; then lines to skip",
    ),
    "sheet": ("NAME", "the sheet of a workbook, or the array of an .npz or .mat file"),
    "sep": ("MARK", "the character between cells"),
    "decimal": ("MARK", "the decimal mark"),
    "encoding": ("NAME", "the encoding of a text file, such as cp1251"),
    "max_bytes": ("SIZE", "the limit on the file's size"),
}
REPEATED = ("ignore", "keep", "missing", "relabel", "drop", "header")
SECOND_FILE = ("new_data", "new_read_options", "new_rectified", "predictions")
_PARAMETER = r'(?m)^(\w+) = "?(.*?)"?(?:  # (.*))?$'
_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_VALUE = rf"""{_TEXT}|[\[({{](?:{_TEXT}|[^\])}}'"])*[\])}}]|-?\d+(?:\.\d+)?|True|False|None"""


def typed(name: str, text: Any) -> Any:
    """Return the number or False that an option's word spells. A column ``007`` stays text."""
    if isinstance(text, tuple):
        return [typed(name, word) for word in text]
    for kind in (int, float):
        with suppress(ValueError):
            is_name = name in READING and name != "max_bytes"
            if text[-1:].isdigit() and (str(kind(text)) == text or not is_name):
                return kind(text)
    return False if text == "False" else text


def words(flag: str, value: Any) -> list[str]:
    """Return the words of a command line that give an option this value."""
    if isinstance(value, dict):
        each = [("--drop", old) if new is None else (flag, old, new) for old, new in value.items()]
        return [str(word) for option in each for word in option]
    values = value if isinstance(value, list | tuple) else [value]
    return [str(word) for item in values for word in (flag, item)]


def as_options(text: str, flags: Mapping[str, str]) -> str:
    """Put each ``name=value`` of a message as the option to type, quoted for this system."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    name = "|".join(flags)

    def option(found: re.Match[str]) -> str:
        with suppress(ValueError, SyntaxError):
            return join(words(flags[found[1]], ast.literal_eval(found[2] or "")))
        return flags[found[1]] + (f" {found[2]}" if found[2] else "")

    comma = rf"(?:,(?= (?:{name})=(?:{_VALUE})))?"  # options have none between them
    return re.sub(rf"""(?<![\w'"/.-])({name})=(?:({_VALUE}){comma})?""", option, text)


def options(notebook: str, *without: str) -> Callable[[click.Command], click.Command]:
    """Give a command an option for each parameter of a notebook, and for reading a table."""

    def add(command: click.Command) -> click.Command:
        lines: list[str] = []
        with suppress(FileNotFoundError):  # `train` and the like run from src alone
            cells = json.loads((NOTEBOOKS / f"{notebook}.ipynb").read_bytes())["cells"]
            tagged = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
            lines = next(tagged)["source"]
        for name, default, text in re.findall(_PARAMETER, "".join(lines)):
            if name not in (*without, *READING, "data", "read_options"):
                said = f"{text}  [default: {default}]" if default else text
                said = f'"{default}" (the default), {text}' if text.startswith("or ") else said
                kind = "FILE" if " file " in text and not default else "VALUE"
                command.params.append(click.Option([_flag(name)], metavar=kind, help=said))
        return reading(command)

    return add


def reading(command: click.Command) -> click.Command:
    """Give a command an option for each argument of `read_table`."""
    for name, (metavar, text) in READING.items():
        many, nargs = name in REPEATED, len(metavar.split())
        said = f"{text} (can be repeated)" if many else text
        command.params.append(
            click.Option([_flag(name)], metavar=metavar, help=said, multiple=many, nargs=nargs)
        )
    return command


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def run(notebook: str, given: dict[str, Any], table: str = "read_options") -> None:
    """Run a notebook with the options that were given, and print what it has for a terminal.

    The options for reading a file go into its parameter ``table``.
    """
    from orthoclass.experiments import report
    from orthoclass.experiments.notebook.user_tables import WORDING

    context = click.get_current_context()
    flags = {p.name: p.opts[-1] for p in context.command.params if isinstance(p, click.Option)}
    wording = partial(as_options, flags=flags | {"new_rectified": "--rectified"})
    given = {name: typed(name, value) for name, value in given.items() if value not in (None, ())}
    read = {name: given.pop(name) for name in READING if name in given}
    if relabel := dict(read.pop("relabel", ())) | dict.fromkeys(read.pop("drop", ())):
        read["relabel"] = relabel
    if "header" in read:
        read["header"] = tuple(read["header"]) if read["header"][1:] else read["header"][0]
    html, token = given.pop("html", None), WORDING.set(wording)
    try:
        path = NOTEBOOKS / f"{notebook}.ipynb"
        click.echo(report.run(path, given | {table: read or ""}, html, context.meta["command"]))
    except (ValueError, TypeError, OSError, MemoryError) as error:
        raise click.ClickException(wording(str(error))) from error
    finally:
        WORDING.reset(token)
    if html:
        click.echo(f"Wrote {html}. Open it in a browser.")


class Commands(click.Group):
    """The commands, whose errors are a message and no traceback."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["command"] = shlex.join(["orthoclass", *args])
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if ctx.params["traceback"]:
                raise
            said = f"{type(error).__name__}: {error} (`orthoclass --traceback ...` shows where.)"
            if isinstance(error, ValueError | OSError | MemoryError | FloatingPointError):
                said = str(error)
            lacking = str(error.name).split(".")[0] if isinstance(error, ImportError) else ""
            if extra := EXTRAS.get(lacking):
                said = f"This needs {lacking}. Add it to the orthoclass that is installed, with: "
                said += f'{sys.executable} -m pip install "orthoclass[{extra}]"'
            raise click.ClickException(said) from error


def _page(context: click.Context, _: click.Parameter, path: str | None) -> str:
    """Return the page to write. Unless it is named, it replaces only an earlier report."""
    usual = Path("report.html")
    if not path and usual.is_file() and b"with orthoclass" not in usual.read_bytes():
        raise click.BadParameter(f"{usual} is here already, and is no report. Name the page.")
    return path or str(usual)


page = click.option(
    "-o",
    "--output",
    "html",
    metavar="FILE",
    callback=_page,
    help="the page, or else report.html",
)
passed_on = click.argument("arguments", nargs=-1, type=click.UNPROCESSED)


@click.group(cls=Commands, context_settings={"max_content_width": 100})
@click.version_option(orthoclass.__version__)
@click.option("--traceback", is_flag=True, help="Show where an unexpected error arose.")
def main(traceback: bool) -> None:
    """Reports on your own data, and the book's experiments. Each command has its own --help."""


@options("your_data", *SECOND_FILE, "load_model")
@main.command()
@click.argument("data")
@page
def report(**given: Any) -> None:
    """Report whether a table's features predict its labels.

    DATA is your file, or the name of a dataset such as khan_srbct. The report is one web page,
    which also says which features differ between the classes.
    """
    run("your_data", given)


@reading
@main.command()
@click.argument("load_model", metavar="MODEL")
@click.argument("new_data", metavar="DATA")
@click.option("-o", "--output", "predictions", metavar="FILE", required=True, help="a .csv file")
@click.option("--report", "html", metavar="FILE", help="a web page to write too")
@click.option("--accept", type=click.Choice(["unlike"]), help="go on although the data differ")
def predict(**given: Any) -> None:
    """Label new samples with a saved model.

    MODEL is from `orthoclass report --save-model`, and DATA has the same features. If DATA has the
    true classes too, --label gives the accuracy on them.
    """
    run("your_data", given, "new_read_options")


@options("your_embeddings", *SECOND_FILE)
@main.command()
@click.argument("data")
@page
def rectify(**given: Any) -> None:
    """Give each class of an embedding an axis of its own.

    DATA is your file, or the name of a dataset such as fashion_opl. A map is fitted on it and
    measured; with --load-model, a saved map is applied to it.
    """
    if given.get("load_model"):
        given |= {"new_data": given.pop("data"), "new_rectified": given.pop("rectified")}
    run("your_embeddings", given, "new_read_options" if "new_data" in given else "read_options")


@options("table3")
@main.command()
def table3(**given: Any) -> None:
    """Print the Multi-ReduNet paper's table of accuracies."""
    run("table3", given)


@main.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@passed_on
def train(arguments: tuple[str, ...]) -> None:
    """Train a network whose embedding can be rectified."""
    import_module("orthoclass.experiments.training.command").train(arguments, "orthoclass train")


@main.command("check-gpu", add_help_option=False, context_settings={"ignore_unknown_options": True})
@passed_on
def check_gpu(arguments: tuple[str, ...]) -> None:
    """Check a GPU against the CPU, and time it."""
    import_module("orthoclass.experiments.check_gpu").main([*arguments])


@main.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@passed_on
def benchmark(arguments: tuple[str, ...]) -> None:
    """Time the estimators beside the papers' algorithms."""
    import_module("orthoclass.experiments.benchmark.__main__").main([*arguments])
