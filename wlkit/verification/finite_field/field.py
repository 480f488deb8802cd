"""Numba kernels for arithmetic modulo a 62-bit prime, on int64 arrays.

A number x is stored in Montgomery form, x * 2**64 modulo the prime, so that a product needs no
division. Negative codes represent the two infinities and undefined values. Elementwise kernels take
flat arrays of equal length, and write their result to `out`.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from wlkit.runtime.kernels import Array, kernel
from wlkit.wl.hashing import SELF_WEIGHT, find_representatives, mix64

# PRIME is 3 modulo 4, and every prime below 137 is a quadratic residue modulo it. The square roots
# of their products can therefore multiply as the real roots do, which GCN's normalisation needs.
PRIME = 4606186641550974479
_QUADRATIC_RESIDUE_BOUND = 137
ONE = 2**64 % PRIME
MINUS_INFINITY, INFINITY, UNDEFINED = -1, -2, -3

_TO_MONTGOMERY = 2**128 % PRIME
_PRIME_INVERSE = np.uint64(pow(PRIME, -1, 2**64))
_MAX_UNREDUCED_TERMS = 12  # a sum of this many products fits in 128 bits
_MAX_PAIRWISE_SET_SIZE = 24  # larger sets are deduplicated by hashing
_LIFT_CACHE_SIZE = 256


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(typing: Any, high: Any, low: Any, a: Any, b: Any) -> Any:
    """Return the high and low words of the 128-bit value (high, low) + a * b.

    This is an intrinsic because LLVM has a 128-bit integer type and Numba does not.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, double_word = ir.IntType(64), ir.IntType(128)
        high, low, a, b = (builder.zext(argument, double_word) for argument in arguments)
        total = builder.add(builder.or_(builder.shl(high, double_word(64)), low), builder.mul(a, b))
        words = (
            builder.trunc(builder.lshr(total, double_word(64)), word),
            builder.trunc(total, word),
        )
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.uint64, 2)(*[types.uint64] * 4), generate_code


@kernel
def _reduce_montgomery(high: Any, low: Any) -> int:
    """Return (high, low) / 2**64 modulo the prime. `high` must be less than the prime."""
    difference = np.int64(high) - np.int64(_multiply_add(0, 0, low * _PRIME_INVERSE, PRIME)[0])
    return difference + (PRIME & (difference >> 63))  # type: ignore[return-value]


@kernel
def _multiply_mod(a: int, b: int) -> int:
    high, low = _multiply_add(0, 0, a, b)
    return _reduce_montgomery(high, low)


@kernel
def _add_mod(a: int, b: int) -> int:
    total = a + b - PRIME
    return total + (PRIME & (total >> 63))


@kernel
def _power_mod(base: int, exponent: int) -> int:
    result = ONE
    while exponent:
        if exponent & 1:
            result = _multiply_mod(result, base)
        base = _multiply_mod(base, base)
        exponent >>= 1
    return result


@kernel
def _hash_to_residue(value: int, salt: int) -> int:
    """Return a pseudorandom residue that is determined by `value` and `salt`."""
    word = np.int64(mix64(np.uint64(value) * SELF_WEIGHT + np.uint64(salt)) >> np.uint64(2))
    return _add_mod(word, 0)  # type: ignore[arg-type]


@kernel
def _add_extended(x: int, y: int) -> int:
    """Add two residues or negative codes. The sum of opposite infinities is undefined."""
    special = min(x, y) if (x == y) | (max(x, y) >= 0) else UNDEFINED
    return _add_mod(x, y) if min(x, y) >= 0 else special


@kernel
def _multiply_extended(x: int, y: int) -> int:
    """Multiply two residues. The product is undefined if either operand is a negative code."""
    return _multiply_mod(x, y) if min(x, y) >= 0 else UNDEFINED


@kernel
def add(a: Array, b: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = _add_extended(a[i], b[i])


@kernel
def multiply(a: Array, b: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = _multiply_extended(a[i], b[i])


@kernel
def negate(a: Array, out: Array) -> None:
    for i in range(len(out)):
        x = a[i]
        special = x if x == UNDEFINED else MINUS_INFINITY + INFINITY - x
        out[i] = _add_mod(PRIME - x, 0) if x >= 0 else special


@kernel
def invert(a: Array, out: Array) -> None:
    """Write the multiplicative inverse of each entry: undefined for 0, and 0 for an infinity.

    Batch inversion needs only one exponentiation, because each inverse is the product of the other
    entries divided by the product of all entries.
    """
    product = ONE
    for i in range(len(out)):
        out[i] = product
        if a[i] > 0:
            product = _multiply_mod(product, a[i])
    inverse = _power_mod(product, PRIME - 2)
    for i in range(len(out) - 1, -1, -1):
        if a[i] > 0:
            out[i] = _multiply_mod(out[i], inverse)
            inverse = _multiply_mod(inverse, a[i])
        else:
            out[i] = UNDEFINED if a[i] in (0, UNDEFINED) else 0


@kernel
def apply_random_function(salt: int, at_zero: int, a: Array, out: Array) -> None:
    """Apply the pseudorandom function that `salt` selects, and that maps 0 to `at_zero`."""
    for i in range(len(out)):
        special = at_zero if a[i] == 0 else UNDEFINED
        out[i] = _hash_to_residue(a[i], salt) if a[i] > 0 else special


@kernel
def hash_pairs(a: Array, b: Array, out: Array) -> None:
    """Hash each pair (a[i], b[i]) to one residue. Two zeros hash to zero."""
    for i in range(len(out)):
        special = 0 if min(a[i], b[i]) == 0 else UNDEFINED
        is_regular = min(a[i], b[i]) >= 0 and max(a[i], b[i]) > 0
        out[i] = _hash_to_residue(a[i], _hash_to_residue(b[i], 0)) if is_regular else special


@kernel
def matmul(start: int, stop: int, left: Array, right: Array, out: Array) -> None:
    """Compute rows `start:stop` of the batched product of `left` and the transpose of `right`.

    `left` has shape [batch, n, k], `right` [batch, m, k] and `out` [batch, n, m]. Rows are numbered
    consecutively across the batch.
    """
    n, k = left.shape[1:]
    for index in range(start, stop):
        batch, row = divmod(index, n)
        left_row, columns, sums = left[batch, row], right[batch], out[batch, row]
        sums[:] = 0
        for first in range(0, k - k % _MAX_UNREDUCED_TERMS, _MAX_UNREDUCED_TERMS):
            _add_products(left_row, columns, first, _MAX_UNREDUCED_TERMS, sums)
        _add_products(
            left_row, columns, k - k % _MAX_UNREDUCED_TERMS, k % _MAX_UNREDUCED_TERMS, sums
        )


@kernel
def _add_products(left_row: Array, columns: Array, first: int, count: int, sums: Array) -> None:
    """Add `count` terms of each dot product to `sums`, from term `first`, with one reduction."""
    for column in range(len(sums)):
        high = low = np.uint64(0)
        for step in range(count):
            term = np.uint64(first + step)
            high, low = _multiply_add(high, low, left_row[term], columns[column, term])
        high = min(high, high - np.uint64(2 * PRIME))
        high = min(high, high - np.uint64(PRIME))
        sums[column] = _add_mod(sums[column], _reduce_montgomery(high, low))


@kernel
def find_distinct_rows(rows: Array, table: Array, representatives: Array, inverse: Array) -> int:
    """Deduplicate `rows`, and return the number of distinct rows.

    `representatives` receives the index of each distinct row's first occurrence, and `inverse` each
    row's position in that list. `table` is a zeroed hash table whose size is a power of 2.
    """
    count = 0
    for row in range(len(rows)):
        key = np.uint64(0)
        for c in range(rows.shape[1]):
            key += np.uint64(rows[row, c]) * np.uint64(2 * c + 1)
        slot = np.int64(mix64(key) & np.uint64(len(table) - 1))
        while table[slot] and not _are_rows_equal(
            rows[row], rows[representatives[table[slot] - 1]]
        ):
            slot = (slot + 1) & (len(table) - 1)
        if not table[slot]:
            representatives[count] = row
            count += 1
            table[slot] = count
        inverse[row] = table[slot] - 1
    return count


@kernel
def _are_rows_equal(a: Array, b: Array) -> bool:
    difference = 0
    for i in range(len(a)):
        difference |= a[i] ^ b[i]
    return difference == 0


@kernel
def add_rows(rows: Array, groups: Array, out: Array) -> None:
    """Add each of `rows` to the row of `out` that `groups` assigns it to."""
    for row in range(len(rows)):
        values, total = rows[row], out[groups[row]]
        for c in range(len(values)):
            total[c] = _add_extended(total[c], values[c])


@kernel
def multiply_rows(rows: Array, groups: Array, out: Array) -> None:
    """Multiply each of `rows` into the row of `out` that `groups` assigns it to."""
    for row in range(len(rows)):
        values, total = rows[row], out[groups[row]]
        for c in range(len(values)):
            total[c] = _multiply_extended(total[c], values[c])


@kernel
def reduce_extrema(rows: Array, order: Array, offsets: Array, neutral: int, out: Array) -> None:
    """Evaluate a max or min over each group of rows as a hash of each column's set of values.

    Group g consists of the rows `order[offsets[g]:offsets[g + 1]]`. The `neutral` infinity is
    excluded from the set, and a set with one element evaluates to that element.
    """
    width = rows.shape[1]
    count, total, min_code, last_value, is_new = np.zeros((5, width), np.int64)
    for group in range(len(out)):
        row_indices = order[offsets[group] : offsets[group + 1]]
        block = np.empty((len(row_indices), width), np.int64)
        for i in range(len(row_indices)):
            for c in range(width):
                block[i, c] = rows[row_indices[i], c]
        if len(block) > _MAX_PAIRWISE_SET_SIZE:
            for c in range(width):
                first = find_representatives(block[:, c].astype(np.uint64))
                for i in range(len(block)):
                    block[i, c] = block[i, c] if first[i] == i else neutral
        for c in range(width):
            count[c] = total[c] = min_code[c] = 0
            last_value[c] = neutral
        for i in range(len(block)):
            for c in range(width):
                is_new[c] = block[i, c] != neutral
            for j in range(0 if len(block) > _MAX_PAIRWISE_SET_SIZE else i):
                for c in range(width):
                    is_new[c] &= block[i, c] != block[j, c]
            for c in range(width):
                count[c] += is_new[c]
                total[c] += is_new[c] * _hash_to_residue(block[i, c], neutral)
                min_code[c] = min(min_code[c], is_new[c] * block[i, c])
                last_value[c] = block[i, c] if is_new[c] else last_value[c]
        for c in range(width):
            set_hash = _hash_to_residue(total[c], neutral) if min_code[c] == 0 else UNDEFINED
            out[group, c] = last_value[c] if count[c] < 2 else set_hash


@kernel
def lift_floats(values: Array, tolerance: float, out: Array, recognized: Array) -> None:
    """Convert float64 `values` to residues, and flag those that are recognised numbers.

    Integers, small fractions and their square roots are recognised. A float represents such a
    number if it is within the relative `tolerance` of it, or is its nearest float32. Any other
    float represents its own binary value.
    """
    cache = np.full(_LIFT_CACHE_SIZE, -1)
    bits = values.view(np.uint64)
    for i in range(len(values)):
        slot = (bits[i] * SELF_WEIGHT >> np.uint64(48)) % np.uint64(_LIFT_CACHE_SIZE)
        if cache[slot] >= 0 and bits[cache[slot]] == bits[i]:
            out[i], recognized[i] = out[cache[slot]], recognized[cache[slot]]
        else:
            out[i], recognized[i] = _lift_float(values[i], tolerance)
            cache[slot] = i


@kernel
def _lift_float(value: float, tolerance: float) -> tuple[int, bool]:
    """Return the residue of `value`, and whether it was recognised; see `lift_floats`."""
    if not math.isfinite(value):
        return (INFINITY if value > 0 else MINUS_INFINITY if value < 0 else UNDEFINED), True
    magnitude = abs(value)
    sign = ONE if value >= 0 else PRIME - ONE
    fits_float32 = magnitude < 64 and np.float32(magnitude) == magnitude
    numerator, denominator = _find_fraction(magnitude, tolerance, 2**16)
    if fits_float32 and not denominator:
        numerator, denominator = _find_fraction(magnitude, 2.0**-24, 2**8)
    if denominator:
        return _multiply_mod(sign, _lift_fraction(numerator, denominator)), True
    numerator, denominator = _find_fraction(magnitude * magnitude, 3 * tolerance + 2.0**-51, 2**16)
    if fits_float32 and not denominator:
        numerator, denominator = _find_fraction(magnitude * magnitude, 2.0**-22, 2**8)
    if denominator and _has_square_root(numerator) and _has_square_root(denominator):
        square = _lift_fraction(numerator, denominator)
        return _multiply_mod(sign, _power_mod(square, (PRIME + 1) // 4)), True
    mantissa, exponent = math.frexp(magnitude)
    exponent -= 53
    two = _multiply_mod(2 if exponent > 0 else (PRIME + 1) // 2, _TO_MONTGOMERY)
    digits = _multiply_mod(int(mantissa * 2.0**53), _TO_MONTGOMERY)
    return _multiply_mod(sign, _multiply_mod(digits, _power_mod(two, abs(exponent)))), False


@kernel
def _find_fraction(magnitude: float, tolerance: float, max_denominator: int) -> tuple[int, int]:
    """Return the first continued-fraction convergent within the relative `tolerance`.

    The result is (numerator, denominator), or (0, 0) if there is no such convergent.
    """
    if magnitude < 2.0**53 and magnitude == math.floor(magnitude):
        return int(magnitude), 1
    numerator, denominator, last_numerator, last_denominator = 1, 0, 0, 1
    remainder = magnitude
    while remainder < 2.0**24:
        integer = int(remainder)
        numerator, last_numerator = integer * numerator + last_numerator, numerator
        denominator, last_denominator = integer * denominator + last_denominator, denominator
        if denominator > max_denominator:
            break
        if abs(numerator / denominator - magnitude) <= tolerance * magnitude:
            return numerator, denominator
        remainder = 1 / (remainder - integer)
    integer = round(min(magnitude, 2.0**24))
    return (integer, 1) if abs(integer - magnitude) <= tolerance * magnitude else (0, 0)


@kernel
def _lift_fraction(numerator: int, denominator: int) -> int:
    """Return the residue of the quotient of two integers that are not in Montgomery form."""
    residue = _multiply_mod(numerator, _TO_MONTGOMERY)
    if denominator == 1:
        return residue
    return _multiply_mod(residue, _power_mod(_multiply_mod(denominator, _TO_MONTGOMERY), PRIME - 2))


@kernel
def _has_square_root(number: int) -> bool:
    """Return whether every prime factor of `number` is a known quadratic residue."""
    for factor in range(2, _QUADRATIC_RESIDUE_BOUND):
        while number > 1 and number % factor == 0:
            number //= factor
    return number == 1
