"""Run a notebook in this process, and write its report as one HTML file.

    python -m orthoclass.experiments.report notebooks/your_data.ipynb report.html -p data FILE

The page has no code, and loads nothing from elsewhere.
"""

import argparse
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import nbformat
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbconvert import HTMLExporter
from nbformat.v4 import new_notebook, new_output
from tqdm import tqdm
from traitlets.config import Config

import orthoclass
from orthoclass._saving.atomic import replacing
from orthoclass.experiments.notebook.paths import check_paths

PROGRAM = "python -m orthoclass.experiments.report"
SIGNATURE = "with orthoclass"
STYLE = """
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem; font: 16px/1.5 system-ui, sans-serif;
       color: #222; background: #fff; overflow-wrap: break-word }
h2 { margin-top: 2em; border-bottom: 1px solid #ccc }
img { max-width: 100%; height: auto }
.output_html { overflow-x: auto }
table { border-collapse: collapse; margin: 0.5em 0 1em; font-size: 0.85em }
td, th { padding: 0.25em 0.6em; border-bottom: 1px solid #ddd; text-align: left }
.table-title, dt { font-weight: 600; margin-bottom: 0 }
.figure-caption, footer { font-size: 0.85em; color: #555 }
footer { margin-top: 3em }
"""


class _Shell(InteractiveShell):
    """What `display` hands a cell's outputs to."""

    def init_virtualenv(self) -> None:
        """Keep to this Python's packages, whichever environment is active."""


@contextmanager
def _shell() -> Iterator[None]:
    config = Config({"HistoryManager": {"enabled": False}})
    with TemporaryDirectory() as folder:
        _Shell.instance(config=config, ipython_dir=folder, user_module=ModuleType("_notebook"))
        try:
            yield
        finally:
            _Shell.clear_instance()


def execute(notebook: nbformat.NotebookNode, given: Mapping[str, Any]) -> None:
    """Run the cells with these parameters, and give each the outputs that it displays.

    With no kernel, nothing goes through a port, and an error reaches the caller as it was raised.
    """
    injected = "# Parameters\n" + "".join(f"{name} = None\n" for name in given)
    namespace = {"__name__": "__main__", "In": [injected]}  # where `collect` finds a misspelt one
    layout = "{percentage:3.0f}%|{bar:20}| {elapsed} {desc}"
    with _shell(), tqdm(notebook.cells, leave=False, bar_format=layout) as cells:
        for cell in cells:
            if cell.cell_type == "code":
                with capture_output(stderr=False) as shown:
                    exec(cell.source, namespace)
                cell.outputs = [new_output("display_data", each.data) for each in shown.outputs]
            elif cell.source.startswith("## "):
                cells.set_description_str(cell.source[3:].partition("\n")[0])
            if "parameters" in cell.metadata.get("tags", ()):
                namespace.update(given)


def page(notebook: nbformat.NotebookNode, title: str, command: str) -> str:
    """Return an executed notebook as HTML: those of its sections that show a result.

    A closing summary comes first.
    """
    sections: list[list[nbformat.NotebookNode]] = [[]]
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and cell.source.startswith("## "):
            sections.append([])
        sections[-1].append(cell)
    sections.sort(key=lambda cells: not any(c.source.startswith("## Summary") for c in cells))
    kept = [cell for cells in sections if any(c.get("outputs") for c in cells) for cell in cells]
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    body, _ = exporter.from_notebook_node(new_notebook(cells=kept))
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n{body}\n<footer>Made on {date.today()} {SIGNATURE} "
        f"{orthoclass.__version__}, by <code>{escape(command)}</code></footer></body></html>\n"
    )


def run(path: str | Path, given: Mapping[str, Any], html: str | None, command: str) -> str:
    """Run a notebook, and write its page to ``html``. With no page, stop at its last table.

    Return the text of the cells that have the tag ``terminal``.
    """
    check_paths({**given, "notebook": path, "html": html})
    notebook = nbformat.read(path, 4)
    terminal = [cell for cell in notebook.cells if "terminal" in cell.metadata.get("tags", ())]
    while not html and notebook.cells[-1] is not terminal[-1]:
        notebook.cells.pop()
    execute(notebook, given)
    if html:
        subject = Path(str(given.get("data") or given.get("new_data") or "the bundled example"))
        with replacing(html, private=True) as draft:  # it names samples
            draft.write_text(page(notebook, f"Report on {subject.name}", command), encoding="utf-8")
    return "\n".join(output.data["text/plain"] for cell in terminal for output in cell.outputs)


def _as_papermill_reads(text: str) -> object:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"True": True, "False": False, "None": None}.get(text, text)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        PROGRAM, description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "notebook", help="your_data.ipynb or your_embeddings.ipynb, with its folder"
    )
    parser.add_argument("html", help="the file to write")
    for flag, text in {"-p": "a parameter of the notebook", "-r": "one to keep as text"}.items():
        names = "NAME", "VALUE"
        parser.add_argument(flag, nargs=2, metavar=names, action="append", default=[], help=text)
    found = parser.parse_args(arguments)
    given = {name: _as_papermill_reads(text) for name, text in found.p} | dict(found.r)
    try:
        run(found.notebook, given, found.html, f"{PROGRAM} {shlex.join(arguments)}")
    except (ValueError, TypeError, OSError, MemoryError) as error:
        sys.exit(" ".join(["No report was written.", str(error), *getattr(error, "__notes__", ())]))
    print(f"Wrote {found.html}. Open it in a browser.")


if __name__ == "__main__":
    main(sys.argv[1:])
