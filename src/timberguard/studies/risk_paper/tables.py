"""The tables and charts of the risk paper's evaluation. Scores are in percent, and deltas in points."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from timberguard.report.document import Block, Chart, Section, TableBlock, Text
from timberguard.studies.risk_paper.cells import DEFAULTS, FILTERED, HASH, ORACLE, REFERENCE, VANILLA

METRICS = ["accuracy", "precision", "recall"]
MAIN_SIZE = 15
_SETTING = ["data", "attack"]


def sections(scores: pd.DataFrame, flags: pd.DataFrame, seconds: pd.DataFrame) -> list[Section]:
    scores = scores.assign(**{metric: 100 * scores[metric] for metric in METRICS})
    same_labels, same_model = [*_SETTING, "split", "budget"], [*_SETTING, "split", "model", "size"]
    versus_vanilla = _deltas(scores, scores["model"] == VANILLA, same_labels).query("model != @VANILLA")
    versus_filtered = _deltas(scores, scores["model"] == FILTERED, same_labels).query("model != @FILTERED")
    versus_clean = _deltas(scores, scores["budget"] == 0, same_model)
    other_deltas = [
        _by_model("Delta-self: against the same model on clean labels", versus_clean),
        _by_model("Against the filtered tree", versus_filtered),
    ]
    return [
        Section("The defenses", _defenses(versus_vanilla)),
        Section("The attacks", _attacks(scores[scores["model"] == VANILLA])),
        Section("By budget", _by_budget(versus_vanilla)),
        Section("By the size of the ensemble", _by_size(versus_vanilla)),
        Section("Other deltas", other_deltas),
        Section("The indicators", [_flags(flags)]),
        Section("Stage timings", [_timings(seconds)]),
    ]


def delta(scores: pd.DataFrame, column: str, reference: pd.Series, within: Sequence[str]) -> pd.Series:
    """Each line's `column`, less that of the line in the mask `reference` that agrees on `within`.

    With the undefended model as the reference, within an attack, this is delta-ref. With the clean
    labels as the reference, within a model, it is delta-self.
    """
    baseline = scores[column].where(reference).groupby([scores[key] for key in within]).transform("mean")
    return scores[column] - baseline


def _defenses(deltas: pd.DataFrame) -> list[Block]:
    note = (
        "Points of accuracy / precision / recall, as means over budgets and splits. Ensembles have "
        f"{MAIN_SIZE} trees. The filtered tree and the oracle know the flips. The reference is the authors' "
        "band rules and uncapped sink; the defaults are those of RiskEnsemble."
    )
    return [Text(note, "note"), _by_model("Delta-ref: against the vanilla tree", deltas, with_clean=True)]


def _attacks(vanilla: pd.DataFrame) -> list[Block]:
    table = _triples(vanilla.assign(budget=vanilla["budget"].map("{}%".format)), ["budget"], _SETTING, ".1f")
    long = vanilla.melt([*_SETTING, "budget"], METRICS, var_name="metric", value_name="score")
    chart = _curves("The vanilla tree under attack", long, "budget", "score", "metric", "Score (%)")
    return [TableBlock("The vanilla tree: accuracy / precision / recall", table), chart]


def _by_budget(deltas: pd.DataFrame) -> list[Block]:
    main = _of_main_size(deltas)
    means = _mean(main[main["budget"] > 0], [*_SETTING, "model", "budget"], METRICS)
    summary = means.groupby([*_SETTING, "model"], sort=False).apply(_over_budgets).reset_index()
    numbers = summary.select_dtypes("number")
    formats = {column: ".0f" if column.endswith("above 0") else ".1f" for column in numbers}
    title = "Delta-ref over the budgets: its integral, and how many budgets have it above 0"
    return [*_pipeline_charts(main, "budget", METRICS), TableBlock(title, summary, formats, folded=True)]


def _by_size(deltas: pd.DataFrame) -> list[Block]:
    ensembles = deltas.query("size > 1 and budget > 0")
    tables = [
        TableBlock(
            f"Delta-ref on {data} under {attack}: accuracy / precision / recall",
            _triples(part.assign(size=part["size"].map("{} trees".format)), ["model"], ["size"]),
            folded=True,
        )
        for (data, attack), part in ensembles.groupby(_SETTING, sort=False)
    ]
    return [*_pipeline_charts(ensembles, "size", ["accuracy"]), *tables]


def _flags(flags: pd.DataFrame) -> TableBlock:
    rule = ["data", "setting", "indicator"]
    clean = _mean(flags[flags["budget"] == 0], rule, ["flagged"])
    table = clean.rename(columns={"flagged": "clean rows flagged"})
    for attack, part in flags[flags["budget"] > 0].groupby("attack", sort=False):
        caught = _mean(part, rule, ["caught"]).rename(columns={"caught": f"{attack} flips flagged"})
        table = table.merge(caught, on=rule)
    return TableBlock("What each rule flags", table, dict.fromkeys(table.columns[len(rule) :], ".0%"))


def _timings(seconds: pd.DataFrame) -> TableBlock:
    per_call = 1000 * seconds.groupby(["stage", "data"], sort=False)["seconds"].mean().unstack(sort=False)
    return TableBlock(
        "CPU milliseconds per call", per_call.reset_index(), dict.fromkeys(per_call.columns, ",.1f")
    )


def _by_model(title: str, deltas: pd.DataFrame, with_clean: bool = False) -> TableBlock:
    main = _of_main_size(deltas)
    shown = main.assign(attack=main["attack"].where(main["budget"] > 0, "clean"))
    shown = shown if with_clean else shown[shown["budget"] > 0]
    return TableBlock(title, _triples(shown, ["model"], _SETTING))


def _pipeline_charts(deltas: pd.DataFrame, x: str, metrics: Sequence[str]) -> list[Block]:
    return [
        _curves(
            f"Delta-ref in {metric}: {setting}",
            deltas[deltas["model"].str.startswith((HASH, f"{ORACLE}, sink", setting))],
            x,
            metric,
            "model",
            "Points above vanilla",
        )
        for metric in metrics
        for setting in (REFERENCE, DEFAULTS)
    ]


def _curves(title: str, lines: pd.DataFrame, x: str, y: str, series: str, y_label: str) -> Chart:
    frame = _mean(lines.assign(panel=lines["data"] + ", " + lines["attack"]), ["panel", series, x], [y])
    x_label = "Labels flipped (%)" if x == "budget" else "Trees"
    options = {"x": x, "y": y, "series": series, "panel": "panel", "x_label": x_label, "y_label": y_label}
    return Chart(title, "curves", frame, options)


def _over_budgets(line: pd.DataFrame) -> pd.Series:
    integrals = {f"{metric}, integral": np.trapezoid(line[metric], line["budget"]) for metric in METRICS}
    return pd.Series(integrals | {f"{metric}, above 0": (line[metric] > 0).sum() for metric in METRICS})


def _triples(lines: pd.DataFrame, down: list[str], across: list[str], style: str = "+z.1f") -> pd.DataFrame:
    """The three metrics' means as one cell of text, for each value of `down` and of `across`."""
    means = _mean(lines, [*down, *across], METRICS)
    means["text"] = [" / ".join(format(value, style) for value in row) for row in means[METRICS].to_numpy()]
    means["heading"] = means[across].agg(", ".join, axis=1)
    table = means.set_index([*down, "heading"])["text"].unstack(sort=False)
    return table.reset_index().rename_axis(columns=None)


def _deltas(scores: pd.DataFrame, reference: pd.Series, within: list[str]) -> pd.DataFrame:
    return scores.assign(**{metric: delta(scores, metric, reference, within) for metric in METRICS})


def _of_main_size(lines: pd.DataFrame) -> pd.DataFrame:
    return lines[lines["size"].isin([1, MAIN_SIZE])]


def _mean(lines: pd.DataFrame, keys: list[str], columns: list[str]) -> pd.DataFrame:
    return lines.groupby(keys, sort=False, as_index=False)[columns].mean()
