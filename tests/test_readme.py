"""Each figure in the README is what the stored runs say."""

from pathlib import Path

from orthoclass.experiments.notebook.stored import read_run, read_runs
from orthoclass.experiments.rectification.report import paper

README = " ".join((Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8").split())


def test_the_networks_lead_over_the_raw_input():
    rows, _ = read_runs("table3_eta_")
    mean = rows.pivot_table("accuracy", ["dataset", "eta"], "model")
    lead = mean[["redunet", "multi-redunet", "multi-redunet-lastnorm"]].max(axis=1) - mean["input"]
    assert rows["dataset"].nunique() == 5
    assert f"no network is more than {100 * lead.max():.1f} points ahead" in README


def test_rectification():
    def both(dataset, tables, part, measure):
        ours = read_run(f"rectified_resnet9_{dataset}_opl").table
        theirs = paper(dataset, "opl", tables).query("d == 1024")
        stages = (rows[rows["part"] == part].set_index("stage") for rows in (ours, theirs))
        return [value for rows in stages for value in rows[measure][["before", "ICR 5"]]]

    cosines = both("cifar100", [3], "train", "orthogonality")
    assert "from {0:.2f} to {1:.0e} (the paper: {3:.0e})".format(*cosines) in README
    accuracies = both("cifar100", [4], "test", "logistic_top1")
    assert "from {:.1%} to {:.1%} (the paper: {:.1%} to {:.1%})".format(*accuracies) in README
    ours_before, ours_after, before, after = both("cifar100", [3], "train", "compactness")
    assert ours_before - ours_after > before - after  # "spread out more than in the paper"


def test_the_speed():
    rows = read_runs("bench_wide")[0].query("dataset == 'mnist_12k'")
    rows = rows.sort_values("baseline_seconds").groupby("model").first()  # the faster printed form
    multi, joint = rows.loc["multi-redunet"], rows.loc["redunet"]
    assert f"takes {multi.seconds:.2g} s and ReduNet {joint.seconds:.2g} s" in README
    assert f"an estimated {multi.ratio:.0f} and {joint.ratio:.0f} times as fast" in README
    plain = rows["baseline_seconds"] / rows["plain_seconds"]
    assert f"or {plain['multi-redunet']:.0f} and {plain['redunet']:.0f} with the same" in README
