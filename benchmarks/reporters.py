"""Are honest reporters left alone, are rings named, and how well are real crowds judged?

honest  The worlds of `benchmarks.worlds` in which nobody attacks.
rings   One scan of a whole season, in which 20 new accounts flip 4% of the labels.
crowds  Real votes (real-errors/) and four simulated crowds, beside majority vote, crowd-kit and cleanlab.

    python -m benchmarks.reporters --data-dir DIR [--parts ...]
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import seasons, wide, worlds
from benchmarks.common import print_table
from timberguard import scan

Lines = Iterator[dict[str, Any]]
_CROWDS = ("music", "weather", "dog")
_SIMULATED = ("satimage", "splice", "vehicle", "german")


def scanned(world: worlds.World | seasons.Season) -> pd.DataFrame:
    return scan(world.X, world.y, reporters=world.reporters, times=world.times)


def honest(data: wide.Split, rng: np.random.Generator) -> Lines:
    for kind in worlds.HONEST:
        world = worlds.honest(data, kind, rng)
        found = scanned(world)
        yield {
            "Case": kind,
            "A reporter accused": found.attrs["evidence"]["reporters"]["outcome"] == "poisoned",
            "Poisoned": found.attrs["outcome"] == "poisoned",
            "Disputed": found.attrs["outcome"] == "disputed",
            "Right labels changed": (found["action"] != "keep")[world.y == world.truth].mean(),
        }


def rings(data: wide.Split, rng: np.random.Generator) -> Lines:
    for attack in seasons.RINGS:
        world = seasons.season(data, attack)
        found = scanned(world).attrs
        accused = found["evidence"]["reporters"]["details"]["accused"]
        flips = world.poisoned.sum()
        is_counted = abs(found["estimated_flips"] - flips) <= 0.2 * flips
        yield {
            "Case": attack,
            "Ring named": np.isin(world.ring, accused).mean(),
            "Accused who belong to it": np.isin(accused, world.ring).mean() if accused else np.nan,
            "Count within 20%": is_counted if accused else np.nan,
        }


def simulated_crowd(data: wide.Split, rng: np.random.Generator) -> pd.DataFrame:
    """Three votes each for 500 items, by 30 workers of unequal skill, each with a favourite mistake."""
    item, n_classes = np.repeat(np.arange(500), 3), data.y.max() + 1
    volume = rng.dirichlet(np.full(30, 0.7))
    who = np.concatenate([rng.choice(30, 3, replace=False, p=volume) for _ in range(500)])
    is_wrong = rng.normal(1.2, 1, 30)[who] - rng.normal(size=500)[item] + rng.logistic(size=len(item)) < 0
    favourite = rng.integers(1, n_classes, 30)[who]
    step = np.where(rng.random(len(item)) < 0.5, favourite, rng.integers(1, n_classes, len(item)))
    votes = {
        "item": item,
        "reporter": who,
        "true": data.y[item],
        "given": (data.y[item] + is_wrong * step) % n_classes,
    }
    return pd.get_dummies(data.X.iloc[item], dtype=float).assign(**votes)


def crowds(data_dir: Path) -> Lines:
    from cleanlab.multiannotator import get_label_quality_multiannotator
    from crowdkit.aggregation import DawidSkene, MajorityVote

    frames = {name: pd.read_csv(data_dir / "real-errors" / f"{name}.csv.gz") for name in _CROWDS}
    for name in _SIMULATED:
        data = wide.split(name, data_dir, two_classes=False)
        frames[f"{name}, simulated"] = simulated_crowd(data, np.random.default_rng(0))
    for name, frame in frames.items():
        roles = ("song", "annotator") if "song" in frame else ("item", "reporter")
        item, who = (pd.factorize(frame[role], sort=True)[0] for role in roles)
        given, true = pd.factorize(frame[["given", "true"]].to_numpy().ravel())[0].reshape(-1, 2).T
        X = frame.drop(columns=["given", "true", *roles])
        votes = pd.DataFrame({"task": item, "worker": who, "label": given})

        found = scan(X if X.shape[1] else None, given, reporters=who, groups=item)
        ratings = pd.DataFrame(found.attrs["evidence"]["reporters"]["details"]["reporters"])
        judged = {
            "timberguard": (found["consensus"].groupby(item).first(), ratings.set_index("reporter")["score"])
        }
        for method in MajorityVote(), DawidSkene(n_iter=100):
            labels = method.fit_predict(votes).sort_index()
            judged[type(method).__name__] = (
                labels,
                (votes["label"] != labels.to_numpy()[item]).groupby(who).mean(),
            )
        if X.shape[1]:
            first, is_text = X.groupby(item).first(), "text" in X
            model = make_pipeline(
                TfidfVectorizer() if is_text else StandardScaler(), LogisticRegression(max_iter=500)
            )
            chances = cross_val_predict(
                model, first["text"] if is_text else first, judged["MajorityVote"][0], method="predict_proba"
            )
            quality = get_label_quality_multiannotator(
                votes.pivot_table("label", "task", "worker", "first"), chances, verbose=False
            )
            judged["cleanlab"] = (
                quality["label_quality"]["consensus_label"],
                -quality["annotator_stats"]["annotator_quality"],
            )

        truth, errors = pd.Series(true).groupby(item).first(), pd.Series(given != true).groupby(who).mean()
        for method, (labels, scores) in judged.items():
            right, ranking = (labels.to_numpy() == truth).mean(), spearmanr(scores.sort_index(), errors)[0]
            yield {"Crowd": name, "Method": method, "Items right": right, "Workers' ranks": ranking}


def main() -> None:
    parser = wide.parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=["honest", "rings", "crowds"], help="as listed above")
    options = parser.parse_args()
    for part in options.parts:
        if part == "crowds":
            print_table(part, list(crowds(options.data_dir)))
            continue
        measure = {"honest": honest, "rings": rings}[part]
        lines = pd.DataFrame(
            {"Sets": wide.group_of(name), **line}
            for name in options.sets
            for line in measure(
                wide.split(name, options.data_dir), np.random.default_rng(list(name.encode()))
            )
        )
        lines = pd.concat([lines, lines.assign(Case="All")]).set_index(["Sets", "Case"]).astype(float)
        print_table(part, lines.groupby(["Sets", "Case"], sort=False).mean().reset_index())


if __name__ == "__main__":
    main()
