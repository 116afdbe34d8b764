"""Each term, attack and defense that a page names, explained once, in a line."""

from collections.abc import Iterable, Mapping

from timberguard.plots.budgets import percent
from timberguard.report.document import Terms
from timberguard.report.formatting import capital
from timberguard.report.verdict.harm import EASY_SHARE, ROWS_LOST, SCORE_LOST, SHARE_OF_A_LOW_SCORE
from timberguard.results.audit import AuditResult
from timberguard.results.parts import DefenseSummary

ATTACKS = {
    "LeafKernel": "Estimates from a forest's leaves which changes would hurt your model most.",
    "Random": "Draws its rows at random. It shows what careless labelling would do.",
    "Timber": "Tries every possible flip on a tree model, takes the worst, and repeats.",
    "TES": "Timber, but it takes the first flip that does harm.",
    "Greedy": "Refits the model for every possible flip, takes the worst, and repeats.",
    "Boundary": "Flips the rows that lie nearest to another class.",
    "Clustering": "Flips the rows that lie farthest from the class that they are flipped to.",
    "KMedoids": "Flips the rows that lie nearest to the most typical row of another class.",
    "Entropy": "Flips the rows with the lowest weighted sum of their features.",
    "Region": "Flips all the rows around one spot, so that they vouch for each other.",
    "Pockets": "Flips all the rows around each of several spots.",
    "Extremes": "Flips the rows with the highest or lowest values in one column.",
    "WholeClasses": "Flips whole classes, the smallest first.",
    "BlindSpots": "LeafKernel, kept to the rows that a defense would not catch.",
    "ExactWorst": "The flips that are provably the worst for one tree of a CertifiedForest.",
}
DEFENSES = {
    "No defense": "Your model as it is.",
    "Plain forest": "A default random forest in place of your model.",
    "LabelRepair, any direction": "LabelRepair, not told which way the flips run.",
    "LabelRepair": "Scans the labels, mends those that are shown to be flipped, and then fits your model.",
    "KNNSanitizer": "Gives each row the label of its nearest neighbours, if enough of them agree.",
    "HashBagging": "Lets fits of your model on separate parts of the rows vote, so a flip sways one vote.",
    "RiskEnsemble": "Rates each row's risk, shares the rows out by it, and lets a model for each part vote.",
    "CertifiedForest": "A forest whose splits ignore the labels, so that it has a proven floor.",
    "Re-check": "A person checks the rows that a review picks. Simulated, with your labels as the truth.",
    "Oracle": "Your model without the poisoned rows. No real defense knows them: it is only a yardstick.",
}
_METRICS = {
    "f1": ("F1", "Precision and recall in one figure, from 0 to 1. It is low if either is."),
    "precision": ("Precision", "Of the rows that the model puts in a class, the share that belong there."),
    "recall": ("Recall", "Of the rows of a class, the share that the model catches."),
    "accuracy": ("Accuracy", "The share of all rows that the model gets right."),
    "balanced_accuracy": ("Balanced accuracy", "The mean of the recalls of the classes."),
    "pr_auc": ("PR-AUC", "The mean precision over all thresholds: 1 if a class's rows are all ranked first."),
    "roc_auc": (
        "ROC-AUC",
        "The chance that a row of a class is ranked above another row. Guessing gives 0.5.",
    ),
    "log_loss": ("Log loss", "How surprised the model is by the true labels. Lower is better."),
}
_TERMS = {
    "Poisoning": "Wrong labels or planted rows, put into the training data to mislead the model.",
    "Flip": "A change of one row's label, from its true class to another.",
    "Budget": "The most rows that an attacker may flip or add. Gate and defenses go by the judged budget.",
    "Slice": "The rows of one class that meet a short rule, such as one kind of fraud.",
    "Backdoor": "Planted rows teach the model that a trigger, a few chosen values, means another class.",
    "Serious harm": (
        f"A score worsens by {SCORE_LOST[1]:g} or by {percent(SHARE_OF_A_LOW_SCORE)} of itself, or a "
        f"further {percent(ROWS_LOST[1])} of a slice or of triggered rows get through. It is easy if it "
        f"takes at most {percent(EASY_SHARE)} of the training rows."
    ),
    "Gate": "A check for CI, set with --fail-under or --trusted. Unless it passes, the command exits with 1.",
    "Risk": "The scan's estimate of the chance that a row's label is wrong.",
    "Disputed": "Odd labels that could be an attack or the truth. Only re-checking them can tell.",
    "Disagreement": "The share of labels that differ from what other, similar rows suggest.",
    "Test rows": "Rows kept from all training and all attacks. The scores come from them.",
    "Validation rows": "Training rows that are set aside to choose among attacks and defenses.",
    "Constant answer": "Always answering the largest class. A floor must beat that to be of use.",
}


def general_terms(result: AuditResult) -> Terms:
    titles = {result.metric: result.measure.title} | {check.metric: check.title for check in result.checks}
    shown = [*titles, "f1", "precision", "recall", "accuracy"]
    if result.certificate:
        shown.append("balanced_accuracy")
    metrics = dict(_METRICS[name] for name in shown if name in _METRICS)
    at_rates = {
        capital(title): "The recall when the threshold lets only that share of other rows raise an alarm."
        for name, title in titles.items()
        if name.startswith("recall@")
    }
    return Terms("", _TERMS | at_rates | metrics)


def attack_terms(result: AuditResult) -> Terms:
    aimed = [line.shape for line in result.defenses.worst_attacks] if result.defenses else []
    return Terms("The attacks", _explained([*(line.attack for line in result.damage), *aimed], ATTACKS))


def defense_terms(defenses: DefenseSummary) -> Terms:
    return Terms("The defenses", _explained((line.defense for line in defenses.table), DEFENSES))


def _explained(names: Iterable[str | None], meanings: Mapping[str, str]) -> dict[str, str]:
    """A name may go on with a count, as in "Re-check 100 labels". Users' own names are left to them."""
    found = {name: [text for key, text in meanings.items() if name.startswith(key)] for name in names if name}
    return {name: texts[0] for name, texts in found.items() if texts}
