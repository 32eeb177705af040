"""Published counts of applicants, and rows that stand for such counts."""

import pandas as pd

COUNTED = {"prediction": "hired", "favourable": "positive"}
COUNTED |= {"weight": "people", "weight_type": "frequency"}
# Bickel, Hammel and O'Connell (1975): those admitted, and those who applied.
_DEPARTMENTS = {
    "men": [(512, 825), (353, 560), (120, 325), (138, 417), (53, 191), (22, 373)],
    "women": [(89, 108), (17, 25), (202, 593), (131, 375), (94, 393), (24, 341)],
}
BERKELEY = {(sex, i): own for sex in _DEPARTMENTS for i, own in enumerate(_DEPARTMENTS[sex])}
# The example in New York City's rule (6 RCNY 5-301): selected, applicants and the printed ratio.
RULE = {
    "sex": {
        "Male": (667, 1390, 1.0),
        "Female": (555, 1181, 0.979),
    },
    "race": {
        "Hispanic or Latino": (204, 408, 0.97),
        "White": (412, 797, 1.0),
        "Black or African American": (170, 390, 0.84),
        "Native Hawaiian or Pacific Islander": (52, 119, 0.85),
        "Asian": (302, 616, 0.95),
        "Native American or Alaska Native": (18, 41, 0.85),
        "Two or More Races": (96, 213, 0.87),
    },
    "both": {
        "Male & Hispanic or Latino": (90, 205, 0.841),
        "Male & White": (215, 412, 1.0),
        "Male & Black or African American": (95, 226, 0.806),
        "Male & Native Hawaiian or Pacific Islander": (37, 87, 0.815),
        "Male & Asian": (167, 321, 0.997),
        "Male & Native American or Alaska Native": (11, 24, 0.878),
        "Male & Two or More Races": (52, 115, 0.866),
        "Female & Hispanic or Latino": (82, 190, 0.827),
        "Female & White": (197, 385, 0.981),
        "Female & Black or African American": (75, 164, 0.876),
        "Female & Native Hawaiian or Pacific Islander": (15, 32, 0.898),
        "Female & Asian": (135, 295, 0.877),
        "Female & Native American or Alaska Native": (7, 17, 0.789),
        "Female & Two or More Races": (44, 98, 0.86),
    },
}
RULE_BY = {"sex": ["sex"], "race": ["race"], "both": ["sex", "race"]}


def applicants(counts, names):
    """Weighted rows, from each group's values and its number hired out of all."""
    rows = [
        (*(key if isinstance(key, tuple) else [key]), hired, people)
        for key, (yes, n) in counts.items()
        for hired, people in ((1, yes), (0, n - yes))
        if people
    ]
    return pd.DataFrame(rows, columns=[*names.split(), "hired", "people"])


def rule_table(name):
    counts = {tuple(group.split(" & ")): own[:2] for group, own in RULE[name].items()}
    return applicants(counts, " ".join(RULE_BY[name]))
