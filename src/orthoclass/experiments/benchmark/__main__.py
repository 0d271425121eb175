"""Time the estimators beside the papers' algorithms. Run it while nothing else does."""

import argparse
import shlex
import sys
from collections.abc import Callable, Iterator

import pandas as pd

from orthoclass._estimators.checks import check_number, check_option
from orthoclass._estimators.devices import working_device
from orthoclass.datasets import Dataset, load_dataset
from orthoclass.experiments.benchmark import convolution, networks, rectifiers, scale
from orthoclass.experiments.notebook import parameters, stored
from orthoclass.experiments.notebook.paths import check_paths

PROGRAM = "orthoclass benchmark"
ON_DATASETS = ("wide", "depth", "precision")
ON_THEIR_OWN: dict[str, Callable[[str], Iterator[networks.Row]]] = {
    "icr": rectifiers.compare,
    "conv": convolution.compare,
    "scale": scale.growth,
}
PARTS = ("wide", "tall", "depth", "precision", *ON_THEIR_OWN)
HIDDEN = "mapped|before|agrees|operations|rate|^n$"


def main(arguments: list[str]) -> None:
    """Run the chosen parts, print their tables, and fail if any answer disagreed."""
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        parts = parameters.items("parts", options.parts)
        for part in parts:
            check_option("part", part, PARTS)
        check_number("limit", options.limit)
        check_paths({"datasets": options.datasets, "tall": options.tall, "csv": options.csv})
        device = str(working_device(options.device, None))
        wanted = set(ON_DATASETS) & set(parts)
        data, missing = parameters.load_all(options.datasets) if wanted else ([], {})
        tall = parameters.load_all(options.tall)[0] if "tall" in parts else []
        images = [load_dataset("mnist_5k")] if "conv" in parts else []
    except (ValueError, OSError) as error:
        parser.error(str(error))
    for name, reason in missing.items():
        print(f"{name}: not run. {reason}")

    print(f"{stored.hardware()}, on {device}. Seconds and GB; baselines are scaled up.", flush=True)
    rows: list[networks.Row] = []
    for part in parts:
        first = len(rows)
        for row in _run(part, tall if part == "tall" else data, device, options.limit):
            rows.append({"part": part, "device": device, **row})
            print(f"  {part}: {row.get('dataset', row.get('grown'))}, {row['model']}", flush=True)
            if options.csv:  # after every row, so that a stopped run keeps what it measured
                made_by = f"{PROGRAM} {shlex.join(arguments)}"
                stored.write_run(options.csv, pd.DataFrame(rows), made_by, data + tall + images)
        table = pd.DataFrame(rows[first:]).iloc[:, 2:]
        table = table.drop(columns=table.filter(regex=HIDDEN).columns)
        print(table.to_string(index=False, float_format="{:.4g}".format), end="\n\n", flush=True)
    if not all(row.get("agrees", True) for row in rows):
        sys.exit(f"Some answers differ by more than {networks.TOLERANCE}: see the column 'error'.")


def _run(part: str, datasets: list[Dataset], device: str, limit: float) -> Iterator[networks.Row]:
    if part in ON_THEIR_OWN:
        yield from ON_THEIR_OWN[part](device)
        return
    for data in datasets:
        if part == "depth":
            yield from networks.by_depth(data, device)
        elif part == "precision":
            yield from networks.precision(data, device)
        else:
            yield from networks.compare(data, device, part == "tall", limit)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        PROGRAM, description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="?", default="wide,tall,icr", help=f"any of {','.join(PARTS)}")
    add("--datasets", default="khan_srbct,mnist_5k", help="names, paths or paper, with commas")
    add("--tall", default="fashion_mnist_6k", help="the dataset of the part 'tall'")
    add("--device", default="cpu", help="cpu, cuda or auto")
    add(
        "--limit",
        type=float,
        default=networks.LAYER_LIMIT,
        help="a baseline's layer of more operations is timed on fewer columns; 1e15 times it whole",
    )
    add("--csv", help="write the rows here, with their provenance beside them")
    return parser


if __name__ == "__main__":
    main(sys.argv[1:])
