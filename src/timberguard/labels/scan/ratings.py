"""Each reporter's estimated error, and who stands accused."""

from typing import Any

import numpy as np
import pandas as pd

from timberguard.labels.evidence import Evidence, Outcome
from timberguard.labels.evidence.accusations import FALSE_ACCUSATIONS, FEWEST_REPORTERS, Accusations
from timberguard.labels.evidence.onset import shown_time
from timberguard.labels.evidence.rings import Ring
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.scan.beliefs import Beliefs
from timberguard.rules.describing import coverage_phrase, describe, rule_details
from timberguard.storage import plain

_MOST_LISTED = 200
_MOST_NAMED = 5


def reporter_evidence(labels: GivenLabels, beliefs: Beliefs) -> Evidence:
    accusations, (risk, _, likely) = beliefs.accusations, beliefs.posterior
    if accusations is None:
        return Evidence.none(
            "reporters", "No row names its reporter.", labels.codes, reporters=[], accused=[]
        )

    table = ratings(labels, beliefs, accusations)
    details = {
        "count": len(table),
        "accused": plain(table.index[table["accused"]]),
        "disputed": plain(labels.ids[accusations.disputed[: len(labels.ids)]]),
        "rings": [_ring_details(labels, beliefs, ring) for ring in accusations.rings],
        "threshold": plain(accusations.threshold),
        "false_alarm_rate": FALSE_ACCUSATIONS,
        "reporters": plain(table.head(max(_MOST_LISTED, table["accused"].sum())).reset_index()),
    }
    guessed = labels.data.guessed_roles.get("reporters")
    if details["accused"] and guessed is None:
        outcome = Outcome.POISONED
    else:
        outcome = Outcome.DISPUTED if details["accused"] or details["disputed"] else Outcome.NO_EVIDENCE
    in_doubt = (accusations.accused | accusations.disputed)[labels.who]
    return Evidence(
        "reporters", outcome, _summary(details, guessed), risk * in_doubt, likely, details, table=table
    )


def ratings(labels: GivenLabels, beliefs: Beliefs, accusations: Accusations) -> pd.DataFrame:
    """A line per reporter: the accused first, and then by their estimated error."""
    who, codes, (risk, _, likely) = labels.who, labels.codes, beliefs.posterior
    errors = np.where(accusations.accused[who], beliefs.flipped, risk)
    sizes, wrong = np.bincount(who), np.bincount(who, errors)
    flows = pd.DataFrame({"who": who, "source": likely, "target": codes, "chance": errors})
    flows = flows.groupby(["who", "source", "target"], as_index=False).sum()
    main = flows.sort_values(["who", "chance"], kind="stable").drop_duplicates("who", keep="last")
    direction = {
        end: pd.Series(labels.data.labels.decode(main[end]).tolist(), dtype=object).where(wrong >= 0.5, None)
        for end in ("source", "target")
    }
    if accusations.distances is not None:
        risk = (beliefs.truth * accusations.distances[codes]).sum(axis=1)

    table = pd.DataFrame(
        {
            "rows": sizes,
            "disagreement": 1 - np.bincount(who, accusations.expected[np.arange(len(who)), codes]) / sizes,
            "expected": 1 - np.bincount(who, np.square(accusations.expected).sum(axis=1)) / sizes,
            "estimated_wrong": wrong.round().astype(int),
            **direction,
            "evidence": accusations.evidence,
            "score": np.bincount(who, risk) / sizes,
            "accused": accusations.accused,
        }
    )
    table = table.head(len(labels.ids)).set_axis(labels.ids)
    table = table.sort_values(["accused", "score"], ascending=False, kind="stable")
    table.attrs = {"threshold": accusations.threshold, "false_alarm_rate": FALSE_ACCUSATIONS}
    return table


def _ring_details(labels: GivenLabels, beliefs: Beliefs, ring: Ring) -> dict[str, Any]:
    data, theirs = labels.data, np.isin(labels.who, ring.members)
    times = pd.Series([] if data.times is None else data.times[theirs]).dropna()
    flipped = theirs & (beliefs.flipped > 1 / 2) & (beliefs.posterior.likely == ring.source)
    where = describe(data, flipped, among=flipped | (data.codes == ring.source))
    return {
        "accounts": plain(labels.ids[ring.members]),
        "first_seen": shown_time(times.min()) if len(times) else None,
        "last_seen": shown_time(times.max()) if len(times) else None,
        "source": plain(data.classes[ring.source]),
        "target": plain(data.classes[ring.target]),
        **rule_details(where),
    }


def _summary(details: dict[str, Any], guessed: Any) -> str:
    count, accused, disputed = details["count"], details["accused"], details["disputed"]
    if details["threshold"] is None:
        return f"It takes {FEWEST_REPORTERS} reporters to tell which of them disagrees with the others."
    if not accused and not disputed:
        return f"None of the {count:,} reporters disagrees with the others by more than honest error."

    sentences = []
    if accused:
        sentences.append(
            f"The labels of {len(accused):,} of {count:,} reporters ({_names(accused)}) disagree with what "
            "others say of similar rows."
        )
        sentences += map(_ring_sentence, details["rings"])
        if guessed is not None:
            sentences.append(f"To have them repaired, name {guessed} as the reporter: that was only a guess.")
    if disputed:
        sentences.append(
            f"The labels of {_names(disputed)} stand out, but their cases or their time would explain that."
        )
    return " ".join(sentences)


def _ring_sentence(ring: dict[str, Any]) -> str:
    since = "" if ring["first_seen"] is None else f", first seen at {ring['first_seen']},"
    where = "" if ring["rule"] is None else f", {coverage_phrase(ring['rule'], ring['rule_share'])}"
    return (
        f"{len(ring['accounts']):,} accounts{since} act together: they label rows of {ring['source']} as "
        f"{ring['target']}{where}."
    )


def _names(ids: list[Any]) -> str:
    return ", ".join(map(str, ids[:_MOST_NAMED])) + ", ..." * (len(ids) > _MOST_NAMED)
