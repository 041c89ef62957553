"""The generalised Hebbian algorithm: w += η y r. The lanes do just that, with three multiplies per weight."""

from .base import Rule

RULE = Rule()
