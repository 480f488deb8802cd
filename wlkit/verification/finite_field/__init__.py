"""Finite-field evaluation: a module's operations, computed exactly modulo a prime.

Each weight is a random residue, and each non-linearity is a random function. Two inputs with equal
outputs then have equal outputs for all weights. Unequal outputs prove nothing, because random
functions do not satisfy every identity of the real functions.
"""

from wlkit.verification.finite_field.mode import FiniteFieldMode
from wlkit.verification.finite_field.tensor import UnsupportedOperation

__all__ = ["FiniteFieldMode", "UnsupportedOperation"]
