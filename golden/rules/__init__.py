"""One module per rule: `reference` in floating point, and the bit-exact `direction` of a row's update."""

from . import gha, tied

RULES = {"gha": gha, "tied": tied}
