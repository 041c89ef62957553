"""What every side must know of a rule: its name, the state that it keeps, and what it converges to."""

from typing import Literal, NamedTuple


class Rule(NamedTuple):
    summary: str
    finds: Literal["axes", "subspace", "minor axes", "nothing"] = "axes"
    second: Literal["encoder", "lateral"] | None = None  # a second matrix of weights, with a row for each component


# A board reports its rule by position in this table, so new rules go at the end.
RULES = {
    "gha": Rule("principal components by the generalised Hebbian algorithm (Sanger's rule, by deflation)"),
    "tied": Rule("principal components by backpropagation through a tied-weight linear autoencoder"),
    "hebb": Rule("Hebb's rule as it stands, which grows until it saturates; for teaching", "nothing"),
    "hebb-decay": Rule("Hebb's rule with a linear or a cubic decay; for teaching", "nothing"),
    "hebb-normalized": Rule("principal components by Hebb's rule, with every row scaled back to unit length"),
    "oja": Rule("a basis of the principal subspace by Oja's rule", "subspace"),
    "sanger": Rule("principal components by Sanger's rule, in which every row sees the whole sample"),
    "apex": Rule("principal components by Kung and Diamantaras's network with lateral weights", second="lateral"),
    "rubner-tavan": Rule("principal components by normalised Hebbian and anti-Hebbian weights", second="lateral"),
    "untied": Rule("principal components by backpropagation through a linear autoencoder", second="encoder"),
    "minor": Rule("the directions of least variance, for total least squares, by anti-Hebbian learning", "minor axes"),
}
