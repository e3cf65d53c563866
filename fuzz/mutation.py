"""Seeded mutations of valid samples, which cover more of a parser than random bytes."""

import re
from collections.abc import Iterator, Sequence
from random import Random

_NUMBERS = "0 1 2 -1 255 65536 4294967296 1e400 nan inf 0x1 1_0 ² ٣ 1,5 1.5 2020-13-01 12:00:00"
_TOKENS = [
    *(token.encode() for token in _NUMBERS.split()),
    *(bytes([byte]) for byte in b"\0\t\n\r \"#%',.=[\\]{}\x7f\x80\x90\xc0\xff"),
    *(
        b"9" * 20,
        b"9" * 5000,
        b"0x" + b"f" * 4000,
        b"[" * 2000,
        b"\x91" * 2000,
        b"\xcf" + b"\xff" * 8,
    ),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"\xed\xa0\x80", b"\\ud800", b'"""', b"MAND", b"EQ"),
]


def generate_mutations(samples: Sequence[bytes], seed: int) -> Iterator[bytes]:
    random = Random(seed)
    while True:
        data = bytearray(random.choice(samples))
        for _ in range(random.choice([1, 1, 1, 2, 3, 8])):
            start = random.randint(0, len(data))
            word = re.match(rb"\w*", data[start:])
            sizes = [0, 1, 1, 1, 4, word.end() if word else 0, len(data)]
            data[start : start + random.choice(sizes)] = _choose_replacement(random, samples)
        yield bytes(data)


def _choose_replacement(random: Random, samples: Sequence[bytes]) -> bytes:
    other = random.choice(samples)
    start = random.randrange(len(other))
    copied = other[start : start + random.randint(1, 24)]
    small = bytes([random.randrange(20)])
    return random.choice([b"", random.randbytes(1), small, random.choice(_TOKENS), copied])
