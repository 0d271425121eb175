"""Follow the built installation page in an empty folder, and try there each command in the book.

The wheel and the chapters are the site's own downloads. The libraries are borrowed from this
Python, so nothing is fetched. The installation page's commands are run, and so are the guide's, on
made-up tables. For the others, which take up to hours, only this is checked: that the program takes
their options, that they write into the folder, and that the page names whatever else they need.
"""

import argparse
import os
import re
import runpy
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from contextlib import chdir, redirect_stderr, redirect_stdout
from importlib.metadata import metadata
from io import StringIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import click
from bs4 import BeautifulSoup
from papermill.cli import papermill

from commands import Command, parameters_of

PROGRAM = re.compile(
    r"(%?pip|papermill|orthoclass|python3?|py|jupyter|dask|make|git|pytest|conda|source) "
)
ONLY_A_NAME = re.compile(r"(python -m|orthoclass) [\w.-]+|.* [A-Z]{4,}( .*)?")  # in a sentence
NO_COMMANDS = re.compile(
    r'src="data:[^"]*"|<div class="highlight-i?python.*?</pre></div>\s*</div>', re.S
)
# What a command needs beyond the folder, and the words by which its section says so.
NEEDS = {
    r"^(make|git|pytest|conda) |book/tools/|pip install (-\S+ )*\"?\.": "clone|repository",
    r"^dask |-p scheduler ": "cluster",
    r"experiments\.backbone": "extra `backbone`|\\[backbone\\]",
    r"check-gpu|cuda": "GPU",
}
DATA = ("dataset", "datasets", "embedding", "embeddings", "features", "outliers", "swept", "tall")


class Printed(NamedTuple):
    """A command, the prose of its section, and the prose of the page up to that section's end."""

    page: str
    line: str
    beside: str
    above: str


def article(path):
    html = NO_COMMANDS.sub("", path.read_text(encoding="utf-8"))
    return BeautifulSoup(html[html.index("<article") : html.rindex("</article>")], "html.parser")


def prose(part):
    """Return the text of a section or a fold, without its commands and inner sections or folds."""
    pieces = []
    for child in part.children:
        if child.name is None:
            pieces.append(child)
        elif child.name == "code":
            pieces.append("" if is_command(child) else f"`{child.text}`")
        elif child.name not in ("section", "details", "pre") and "each SHA-256" not in own(child):
            pieces.append(prose(child))
    return "".join(pieces)


def own(tag):
    return "".join(tag.find_all(string=True, recursive=False))


def is_command(code):
    return PROGRAM.match(code.text) and not ONLY_A_NAME.fullmatch(code.text)


def printed(folder):
    """Yield the commands of every page: lines of blocks, and whole commands within sentences."""
    for path in sorted([*folder.glob("book/**/*.html"), *folder.glob("notebooks/*.html")]):
        page, above = path.relative_to(folder).as_posix(), ""
        for section in article(path).find_all("section"):
            beside = prose(section)
            above += beside
            for tag in section.find_all(["pre", "code"]):
                if tag.find_parent("section") is section and (tag.name == "pre" or is_command(tag)):
                    after = tag.find_parent("details") and tag.parent.parent.find_next_sibling("p")
                    note = prose(after) if after and "each SHA-256" not in after.text else ""
                    for line in filter(PROGRAM.match, tag.text.splitlines()):
                        yield Printed(page, line, beside + note, above + note)


def text_faults(each, earlier):
    """Yield what is wrong with a command as it is printed, after these others on its page."""
    if each.line.endswith("\\") or re.search(r" (\.\.\.|…|&)( |$)", each.line):
        yield "is not one whole line that any terminal takes"
        return
    if "'" in re.sub(r'"[^"]*"|#.*', "", each.line):
        yield "has single quotes, which are no quotes on Windows"
    needs = {words for pattern, words in NEEDS.items() if re.search(pattern, each.line)}
    command = Command(each.line)
    for words in needs | ({"download"} if command.downloads else set()):
        if not re.search(words, each.beside, re.IGNORECASE):
            yield f"needs more than the folder, and its section does not say {words!r}"
    if "clone|repository" in needs:
        return
    for file in command.reads:
        made = any(Command(line).makes(file) for line in earlier if not line.endswith("\\"))
        if not (Path(file).exists() or made or file in each.above):
            yield f"reads {file}, which the folder lacks and the page does not explain"
    for file in command.writes:
        if Path(file).name != file:
            yield f"writes {file}, which is not in the folder"
    yield from program_faults(command)


def program_faults(command):
    """Yield what the installed programs would refuse before they begin to work."""
    from orthoclass.datasets._load import is_name
    from orthoclass.experiments.notebook.paths import check_paths

    for name in command.options.keys() & DATA:
        for item in command.options[name].split(","):
            if not (is_name(item) or item in (*command.reads, "paper")):
                yield f"names the unknown dataset {item}"
    for file in command.reads:
        if file.endswith(".ipynb") and not Path(file).is_file():
            yield f"runs {file}, which is not among the chapters"
        elif file.endswith(".ipynb"):
            given = re.findall(r" -[pr] (\S+)", command.line)
            known = set(parameters_of(file))
            yield from (f"{file} has no parameter {name}" for name in given if name not in known)
    for extras in re.findall(r"pip install .*\[(.*)\]", command.line):
        for extra in {*extras.split(",")} - {*metadata("orthoclass").get_all("Provides-Extra")}:
            yield f"the package has no extra {extra}"
    try:
        check_paths(command.options)
        if command.words[0] == "papermill":
            papermill.make_context("papermill", command.words[1:])
        elif re.match(r"(python -m )?orthoclass\b", command.line):
            parse(command.line)
    except (ValueError, ImportError, click.UsageError) as error:
        yield str(error)


def run_here(line):
    """Run a Python program in this process, which has imported torch. Raise if it fails."""
    module, *arguments = shlex.split(line.removeprefix("python -m "), comments=True)
    said = StringIO()
    with patch("sys.argv", [module, *arguments]), redirect_stderr(said), redirect_stdout(said):
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise ValueError(f"{said.getvalue()[-300:].strip()} ({end.code})") from None


def parse(line):
    """Run a program until it has read its arguments."""
    real = argparse.ArgumentParser.parse_args

    def stop(*arguments, **options):
        sys.exit(0)

    with (
        patch("argparse.ArgumentParser.parse_args", lambda *given: stop(real(*given))),
        patch("orthoclass.cli.run", stop),
        patch("orthoclass.experiments.training.command.first_phase", stop),
    ):
        run_here(line)


def all_text_faults(commands):
    for i, each in enumerate(commands):
        earlier = [other.line for other in commands[:i] if other.page == each.page]
        for fault in text_faults(each, earlier):
            yield f"{each.page}: `{each.line[:110]}`: {fault}"


def write_own_files():
    """Write what the guide supposes the reader to have."""
    import numpy as np
    import pandas as pd

    y = np.arange(36) % 2
    X = np.random.default_rng(0).normal(size=(36, 8)) + 8 * np.eye(8)[y]
    table = pd.DataFrame(X).add_prefix("g").assign(diagnosis=np.array(["ill", "well"])[y])
    table[:30].to_csv("tumours.csv", index=False)
    table[30:].drop(columns="diagnosis").to_csv("new.csv", index=False)
    np.save("vectors.npy", X[:30])
    np.save("more.npy", X[30:])
    np.savetxt("labels.txt", table["diagnosis"][:30], fmt="%s")


def run_faults(commands):
    """Run the installation page's programs as a terminal does, and the guide's in this process."""
    write_own_files()
    runners = {"book/install.html": run, "book/guide.html": run_here}
    programs = {
        "book/install.html": ("orthoclass ", "papermill "),
        "book/guide.html": "orthoclass ",
    }
    for page, line, *_ in commands:
        if line.startswith(programs.get(page, ())):
            try:
                runners[page](line)
            except ValueError as error:
                yield f"{page}: `{line}`: {error}"
            else:
                missing = [file for file in Command(line).writes if not Path(file).exists()]
                yield from (f"{page}: `{line}`: did not write {file}" for file in missing)


def program(name):
    """Return how to start a program in the reader's environment. A borrowed one has no script."""
    scripts = sysconfig.get_path("scripts", "venv", {"base": Path(".venv").resolve()})
    script = shutil.which(name, path=scripts)
    return [script] if script else [*program("python"), "-m", name]


def run(line):
    name, *arguments = shlex.split(line)
    done = subprocess.run([*program(name), *arguments], capture_output=True, errors="replace")
    if done.returncode:
        raise ValueError(f"{done.stdout}{done.stderr}"[-1000:].strip())


def install(folder):
    """Do here what the installation page says, as far as starting Jupyter."""
    page = article(folder / "book" / "install.html")
    for link in page.select("a[download]"):
        shutil.copy(folder / "book" / link["href"], ".")
    venv.create(".venv", symlinks=os.name != "nt")
    packages = sysconfig.get_path("purelib", "venv", {"base": ".venv"})
    Path(packages, "borrowed.pth").write_text("\n".join(site.getsitepackages()), encoding="utf-8")
    for line in "\n".join(block.text for block in page.select(".highlight-bash pre")).splitlines():
        if line.startswith(("pip ", "python ")) and "https:" not in line:
            run(line)


def check_installed(folder):
    import orthoclass

    if not Path(orthoclass.__file__).resolve().is_relative_to(Path.cwd().resolve()):
        sys.exit(f"The installation page did not install the package: it is {orthoclass.__file__}")
    commands = [*printed(folder)]
    faults = 0
    for fault in chain(all_text_faults(commands), run_faults(commands)):
        print(fault, file=sys.stderr)
        faults += 1
    if faults:
        sys.exit(f"Faults in the book's commands: {faults}.")
    print(f"No fault in {len(commands)} commands on {len({c.page for c in commands})} pages.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="such as _build/html")
    parser.add_argument("--installed", action="store_true", help=argparse.SUPPRESS)
    options, script = parser.parse_args(), Path(__file__).resolve()
    folder = options.folder.resolve()
    if options.installed:
        return check_installed(folder)
    os.environ.pop("PYTHONPATH", None)
    os.environ.update(ORTHOCLASS_DATA="no data", ORTHOCLASS_OFFLINE="1", TQDM_DISABLE="1")
    # The libraries are borrowed, and so are the templates that they keep outside their packages.
    os.environ.update(PIP_NO_INDEX="1", PIP_NO_DEPS="1", PIP_IGNORE_INSTALLED="1")
    os.environ.update(JUPYTER_PATH=str(Path(sys.prefix, "share", "jupyter")))
    with TemporaryDirectory() as empty, chdir(empty):
        install(folder)
        sys.exit(subprocess.run([*program("python"), script, folder, "--installed"]).returncode)


if __name__ == "__main__":
    main()
