"""The common parts of `random`. A seed gives the numbers that it gives on CPython."""

import itertools
import math
from typing import Any

from adk_bisect import bisect_right
from adk_exact import bit_length
from adk_rust import SEED, checksum

_WORDS = 624
_MASK = 0xFFFFFFFF


def _initial_state(number: int) -> list[int]:
    """Seeds a Mersenne Twister (MT19937) with the 32-bit words of `number`."""
    key = [(number >> shift) & _MASK for shift in range(0, bit_length(number) or 1, 32)]
    state = [19650218]
    for i in range(1, _WORDS):
        state.append((1812433253 * (state[-1] ^ (state[-1] >> 30)) + i) & _MASK)
    keyed = max(_WORDS, len(key))
    for step in range(keyed + _WORDS - 1):
        i = step % (_WORDS - 1) + 1
        before = state[i - 1] ^ (state[i - 1] >> 30)
        if step < keyed:
            word = (state[i] ^ (before * 1664525)) + key[step % len(key)] + step % len(key)
        else:
            word = (state[i] ^ (before * 1566083941)) - i
        state[i] = word & _MASK
        if i == _WORDS - 1:
            state[0] = state[i]
    state[0] = 0x80000000
    return state


def _next_words(state: list[int]) -> list[int]:
    """Advances the state, and returns its output with the first word last."""
    words = []
    for i in range(624):
        y = (state[i] & 0x80000000) | (state[i - 623] & 0x7FFFFFFF)
        y = state[i - 227] ^ (y >> 1) ^ (0x9908B0DF if y & 1 else 0)
        state[i] = y
        y ^= y >> 11
        y ^= (y << 7) & 0x9D2C5680
        y ^= (y << 15) & 0xEFC60000
        words.append(y ^ (y >> 18))
    words.reverse()
    return words


class Random:
    def __init__(self, x: Any = None) -> None:
        self.seed(x)

    def seed(self, a: Any = None) -> None:
        if a is None:
            a = _seeds.getrandbits(128)
        elif isinstance(a, (str, bytes)):
            data = a.encode() if isinstance(a, str) else a
            a = int((data + checksum("sha512", data)).hex(), 16)
        elif isinstance(a, float):
            a = hash(a) % 2**64
        elif not isinstance(a, int):
            raise TypeError("a seed must be None, an int, a float, a str or bytes")
        self.setstate((_initial_state(abs(a)), [], None))

    def getstate(self) -> Any:
        return tuple(self._state), tuple(self._words), self._spare

    def setstate(self, state: Any) -> None:
        self._state: list[int] = list(state[0])
        self._words: list[int] = list(state[1])
        self._spare: float | None = state[2]

    def _word(self) -> int:
        if not self._words:
            self._words = _next_words(self._state)
        return self._words.pop()

    def random(self) -> float:
        return ((self._word() >> 5) * 67108864 + (self._word() >> 6)) / 9007199254740992.0

    def getrandbits(self, k: int) -> int:
        if k < 0:
            raise ValueError("number of bits must be non-negative")
        bits = 0
        for shift in range(0, k, 32):
            bits |= self._word() >> max(shift + 32 - k, 0) << shift
        return bits

    def _below(self, limit: int) -> int:
        bits = bit_length(limit)
        while True:
            number = self._word() >> (32 - bits) if bits <= 32 else self.getrandbits(bits)
            if number < limit:
                return number

    def randrange(self, start: int, stop: int | None = None, step: int = 1) -> int:
        if stop is None:
            start, stop = 0, start
        if not isinstance(start + stop + step, int):
            raise TypeError("randrange() takes integers")
        count = -((start - stop) // step) if step else 0
        if count <= 0:
            raise ValueError(f"empty range in randrange({start}, {stop}, {step})")
        return start + step * self._below(count)

    def randint(self, a: int, b: int) -> int:
        return self.randrange(a, b + 1)

    def choice(self, seq: Any) -> Any:
        if not len(seq):
            raise IndexError("Cannot choose from an empty sequence")
        return seq[self._below(len(seq))]

    def choices(
        self, population: Any, weights: Any = None, *, cum_weights: Any = None, k: int = 1
    ) -> list[Any]:
        size = len(population)
        if weights is not None:
            if cum_weights is not None:
                raise TypeError("Cannot specify both weights and cumulative weights")
            cum_weights = list(itertools.accumulate(weights))
        if cum_weights is None:
            return [population[int(self.random() * size)] for _ in range(k)]
        if len(cum_weights) != size:
            raise ValueError("The number of weights does not match the population")
        total = cum_weights[-1]
        if not 0 < total < math.inf:
            raise ValueError("Total of weights must be finite and greater than zero")
        draws = [self.random() * total for _ in range(k)]
        return [population[bisect_right(cum_weights, draw, 0, size - 1)] for draw in draws]

    def shuffle(self, x: list[Any]) -> None:
        for last in range(len(x) - 1, 0, -1):
            other = self._below(last + 1)
            moved = x[last]
            x[last] = x[other]
            x[other] = moved

    def sample(self, population: Any, k: int) -> list[Any]:
        if isinstance(population, (set, frozenset, dict)):
            raise TypeError("Population must be a sequence.  For dicts or sets, use sorted(d).")
        size = len(population)
        if not 0 <= k <= size:
            raise ValueError("Sample larger than population or is negative")
        # CPython draws in one of two ways, and switches at this size.
        if size > 21 + (4 ** math.ceil(math.log(k * 3, 4)) if k > 5 else 0):
            drawn: dict[int, None] = {}
            while len(drawn) < k:
                drawn[self._below(size)] = None
            return [population[index] for index in drawn]
        pool, chosen = list(population), []
        for _ in range(k):
            index = self._below(len(pool))
            chosen.append(pool[index])
            pool[index] = pool[-1]
            pool.pop()
        return chosen

    def uniform(self, a: float, b: float) -> float:
        return a + (b - a) * self.random()

    def expovariate(self, lambd: float = 1.0) -> float:
        return -math.log(1.0 - self.random()) / lambd

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        """The Box-Muller transform, which makes two numbers at a time."""
        deviate = self._spare
        self._spare = None
        if deviate is None:
            angle = self.random() * math.tau
            radius = math.sqrt(-2.0 * math.log(1.0 - self.random()))
            deviate = math.cos(angle) * radius
            self._spare = math.sin(angle) * radius
        return mu + deviate * sigma

    def normalvariate(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        """Kinderman and Monahan's ratio of uniforms."""
        scale = 4 * math.exp(-0.5) / math.sqrt(2.0)
        while True:
            top, bottom = self.random() - 0.5, 1.0 - self.random()
            deviate = scale * top / bottom
            if deviate * deviate / 4.0 <= -math.log(bottom):
                return mu + deviate * sigma


_seeds: Random = Random(SEED)
_shared = Random()
seed = _shared.seed
getstate = _shared.getstate
setstate = _shared.setstate
random = _shared.random
getrandbits = _shared.getrandbits
randrange = _shared.randrange
randint = _shared.randint
choice = _shared.choice
choices = _shared.choices
shuffle = _shared.shuffle
sample = _shared.sample
uniform = _shared.uniform
expovariate = _shared.expovariate
gauss = _shared.gauss
normalvariate = _shared.normalvariate
