"""One module per rule. A rule owns no lanes, memories or registers: only its scalar arithmetic."""

from . import gha, tied

RULES = {"gha": gha.RULE, "tied": tied.RULE}
