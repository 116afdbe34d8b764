"""The figures that the paper prints."""

NAMES = {"musk2": "Musk2", "wine": "Wine", "spambase": "Spambase", "breast": "Breast"}

TABLE_I = {
    "musk2": {"Greedy": ">10h", "Timber": "1h41m", "GES": "3h8m", "TES": "29m17s"},
    "wine": {"Greedy": "3h21m", "Timber": "2h59m", "GES": "1h24m", "TES": "1h15m"},
    "spambase": {"Greedy": "6h55m", "Timber": "3h7m", "GES": "1h12m", "TES": "14m39s"},
    "breast": {"Greedy": "2m38s", "Timber": "3m23s", "GES": "55s", "TES": "37s"},
}

# Rows, features, and the classes' shares.
TABLE_III = {
    "musk2": (6598, 166, "85%/15%"),
    "wine": (6497, 11, "75%/25%"),
    "spambase": (4601, 57, "61%/39%"),
    "breast": (569, 30, "63%/37%"),
}

# Table IV's scores. Its forests are in `datasets.TABLE_IV`.
CLEAN = {
    "musk2": {"accuracy": 0.96, "f1": 0.88},
    "wine": {"accuracy": 0.99, "f1": 0.98},
    "spambase": {"accuracy": 0.94, "f1": 0.92},
    "breast": {"accuracy": 0.97, "f1": 0.97},
}

# Table II (F1) and Table V (accuracy): clean, poisoned, with kNN, and with bagging.
STAGES = ("clean", "poisoned", "kNN", "bagging")
DEFENDED = {
    "f1": {
        "musk2": {"Timber": (0.88, 0.39, 0.55, 0.50), "TES": (0.88, 0.34, 0.56, 0.48)},
        "wine": {"Timber": (0.98, 0.58, 0.81, 0.80), "TES": (0.98, 0.70, 0.83, 0.84)},
        "spambase": {"Timber": (0.92, 0.70, 0.78, 0.86), "TES": (0.92, 0.75, 0.78, 0.81)},
        "breast": {"Timber": (0.97, 0.72, 0.94, 0.97), "TES": (0.97, 0.83, 0.93, 0.95)},
    },
    "accuracy": {
        "musk2": {"Timber": (0.96, 0.88, 0.90, 0.89), "TES": (0.96, 0.88, 0.90, 0.88)},
        "wine": {"Timber": (0.99, 0.86, 0.92, 0.91), "TES": (0.99, 0.89, 0.93, 0.93)},
        "spambase": {"Timber": (0.94, 0.81, 0.85, 0.90), "TES": (0.94, 0.83, 0.85, 0.87)},
        "breast": {"Timber": (0.96, 0.71, 0.92, 0.96), "TES": (0.96, 0.81, 0.91, 0.96)},
    },
}

# What the text says of Figure 4.
SCORES = {
    "musk2": "over 60% below 0.5",
    "wine": "under 30% below 0.5",
    "spambase": "over 60% below 0.5",
    "breast": "most from 0.3 to 0.6",
}
