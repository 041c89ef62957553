"""One module per rule: its reference in floating point, and its bit-exact projection and update."""

from importlib import import_module

from hebbcore.spec import rules

from .base import Rule

RULES: dict[str, Rule] = {name: import_module(f".{name.replace('-', '_')}", __name__).RULE for name in rules.RULES}
