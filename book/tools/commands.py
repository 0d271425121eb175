"""What a command that the book prints reads, writes and downloads."""

import json
import re
import shlex
from functools import cache
from pathlib import Path

NOTEBOOKS = Path(__file__).resolve().parents[2] / "notebooks"
STORED = re.compile(r"```text\n((?:papermill|orthoclass) .*)\n```")  # in a cell's output
PRINTED = re.compile(r"^(?:papermill|orthoclass|python -m) .*", re.MULTILINE)
FILE = re.compile(r"[\w./-]+(\.(csv|ipynb|npy|npz|pkl|pt|py|tsv|txt|whl|xlsx|zip)|/)")
# The programs whose last word before the options is a file to write.
WRITE_LAST = re.compile(r"papermill|python (-m orthoclass\.experiments\.\w+|convert_pickle\.py) ")


class Command:
    """One line for a terminal. `options` has papermill's parameters too, by name."""

    def __init__(self, line):
        from orthoclass.datasets._load import OFFICIAL
        from orthoclass.experiments.notebook.paths import OUTPUT_FOLDERS, OUTPUTS

        self.line, self.words = line, shlex.split(line, comments=True)
        self.arguments, self.options, rest = [], {}, self.words[1:]
        while rest:
            word = rest.pop(0)
            if word.startswith("--") or word in ("-p", "-r", "-o"):
                name = rest.pop(0) if word in ("-p", "-r") else word.lstrip("-").replace("-", "_")
                self.options[name] = rest.pop(0) if rest else ""
            else:
                self.arguments.append(word)

        outputs = {*OUTPUTS, *OUTPUT_FOLDERS, "o", "output", "report"}
        self.writes = [value for name, value in self.options.items() if name in outputs]
        self.writes += self.arguments[-1:] if WRITE_LAST.match(line) else []
        values = [value for value in self.options.values() if value not in self.writes]
        values += [word for word in self.arguments if word not in self.writes]
        items = [*dict.fromkeys(item for value in values for item in value.split(","))]
        self.reads = [item for item in items if FILE.fullmatch(item) and "://" not in item]
        self.downloads = [item for item in items if item in OFFICIAL]
        self.downloads += ["paper"] if self.options.get("datasets") == "paper" else []

    def makes(self, file):
        """Say whether it writes this file, or the folder with this file, named after its input."""
        path = Path(file)
        named_after = any(path.name.startswith(Path(source).stem) for source in self.reads)
        return file in self.writes or (str(path.parent) in self.writes and named_after)


@cache
def chapters():
    """Return the commands of each chapter, by its title."""
    found = {}
    for path in sorted(NOTEBOOKS.glob("*.ipynb")):
        texts = []
        for cell in json.loads(path.read_bytes())["cells"]:
            texts += [cell["source"]] if cell["cell_type"] == "markdown" else []
            texts += [o.get("data", {}).get("text/markdown", "") for o in cell.get("outputs", [])]
        text = "\n".join(map("".join, texts))
        lines = [line for line in PRINTED.findall(text) if not line.endswith("\\")]
        found[re.search(r"(?m)^# (.*)", text)[1]] = [*map(Command, lines)]
    return found


def parameters_of(notebook):
    cells = json.loads(Path(notebook).read_bytes())["cells"]
    tagged = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
    return re.findall(r"(?m)^(\w+) = ", "".join("".join(cell["source"]) for cell in tagged))


def needs(line):
    """Say what a command downloads, and which chapter has the command for a file that it reads."""
    command, made_in = Command(line), {}
    for file in command.reads:
        titles = (title for title, each in chapters().items() if any(c.makes(file) for c in each))
        if title := next(titles, None):
            made_in.setdefault(title, []).append(f"`{file}`")
    said = [
        f"First make {', '.join(files)}, as “{title}” shows." for title, files in made_in.items()
    ]
    if command.downloads:
        said.append(f"It downloads {', '.join(f'`{n}`' for n in command.downloads)} on first use.")
    return " ".join(said)


def with_needs(markdown):
    """Put under each stored run's command what it needs."""
    return STORED.sub(lambda found: f"{found[0]}\n\n{needs(found[1])}".rstrip(), markdown)
