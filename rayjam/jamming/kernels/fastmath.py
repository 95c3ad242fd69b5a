"""Single-precision functions that the compiler can vectorise, which calls into libm prevent.

Random numbers are hashes of (key, counter). A draw therefore depends on what it is for and never on
earlier draws, so policies that are scored on one seed meet the same motion and the same fading.
"""

import math
from typing import Any

import numpy as np

from rayjam.compiling import compiler

F32, U64 = np.float32, np.uint64
kernel = compiler(fastmath=True, error_model="numpy")
inline = compiler(fastmath=True, error_model="numpy", forceinline=True)

LN2 = math.log(2)
DB_PER_OCTAVE = 10 * math.log10(2)
# Series coefficients, highest power first.
LOG2_SERIES = tuple(F32(2 / LN2 / power) for power in (7, 5, 3, 1))
EXP2_SERIES = tuple(F32(LN2**power / math.factorial(power)) for power in range(6, -1, -1))
SINE_SERIES = tuple(
    F32((-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1)) for k in range(5, -1, -1)
)
ARCTANGENT_SERIES = tuple(F32((-1) ** k / (2 * k + 1)) for k in range(6, -1, -1))
SQRT_HALF_BITS = 0x3F3504F3


@inline
def polynomial(x: Any, coefficients: Any) -> Any:
    total = F32(0)
    for index in range(len(coefficients)):
        total = total * x + coefficients[index]
    return total


@inline
def log2(x: Any) -> Any:
    bits = F32(x).view(np.int32)
    exponent = np.int32(bits - SQRT_HALF_BITS) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - F32(1)) / (mantissa + F32(1))
    return F32(exponent) + ratio * polynomial(ratio * ratio, LOG2_SERIES)


@inline
def exp2(x: Any) -> Any:
    x = min(max(x, F32(-120)), F32(120))
    whole = np.floor(x + F32(0.5))
    return polynomial(x - whole, EXP2_SERIES) * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inline
def sine(turns: Any) -> Any:
    """sin(2π turns)."""
    x = turns - np.floor(turns + F32(0.5))
    x = max(min(x, F32(0.5) - x), F32(-0.5) - x)
    return x * polynomial(x * x, SINE_SERIES)


@inline
def cosine(turns: Any) -> Any:
    return sine(turns + F32(0.25))


@inline
def arctangent(rise: Any, run: Any) -> Any:
    """atan(rise / run) in radians, for a run above 0. Two halvings of the angle make the series converge."""
    x = rise / (run + np.sqrt(run * run + rise * rise))
    x = x / (F32(1) + np.sqrt(F32(1) + x * x))
    return F32(4) * x * polynomial(x * x, ARCTANGENT_SERIES)


@inline
def from_decibels(decibels: Any) -> Any:
    return exp2(decibels * F32(1 / DB_PER_OCTAVE))


@inline
def to_decibels(ratio: Any) -> Any:
    return F32(DB_PER_OCTAVE) * log2(ratio)


@inline
def reflect(position: Any, side: Any) -> tuple[Any, Any]:
    """The position folded into [0, side], and whether it now travels the other way."""
    folded = position - F32(2) * side * np.floor(position / (F32(2) * side))
    return max(min(folded, F32(2) * side - folded), F32(0)), folded > side


@inline
def mix(key: Any, counter: Any) -> Any:
    """SplitMix64's output number `counter`, from the state `key`."""
    x = U64(key) + (U64(counter) + U64(1)) * U64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> U64(30))) * U64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> U64(27))) * U64(0x94D049BB133111EB)
    return x ^ (x >> U64(31))


@inline
def top_bits(bits: Any) -> Any:
    return np.int32(bits >> U64(41))


@inline
def to_uniform(number: Any) -> Any:
    """In (0, 1), from 23 bits."""
    return (F32(number) + F32(0.5)) * F32(2.0**-23)


@inline
def uniform(bits: Any) -> Any:
    return to_uniform(top_bits(bits))


@inline
def exponential(bits: Any) -> Any:
    return -F32(LN2) * log2(uniform(bits))


@inline
def box_muller(first: Any, second: Any) -> tuple[Any, Any]:
    """Two independent standard normal numbers, from two uniform ones."""
    radius = np.sqrt(F32(-2 * LN2) * log2(first))
    return radius * cosine(second), radius * sine(second)


@inline
def normal_pair(bits: Any) -> tuple[Any, Any]:
    return box_muller(uniform(bits), uniform(bits << U64(23)))


@kernel
def add_normal_pairs(
    first: np.ndarray, second: np.ndarray, keys: np.ndarray, counter: int, scale: Any
) -> None:
    """Add scale × `normal_pair(mix(key, counter))` to two flat arrays.

    The hashes get a loop of their own, because 64-bit numbers would halve the width of the floats' vectors.
    """
    high, low = np.empty(keys.size, np.int32), np.empty(keys.size, np.int32)
    for i in range(keys.size):
        bits = mix(keys[i], counter)
        high[i], low[i] = top_bits(bits), top_bits(bits << U64(23))
    for i in range(keys.size):
        one, other = box_muller(to_uniform(high[i]), to_uniform(low[i]))
        first[i] += scale * one
        second[i] += scale * other
