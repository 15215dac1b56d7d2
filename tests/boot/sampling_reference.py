"""The sampler and the digest, as docs/sampling.md words them, with a plain sort."""

import hashlib
import struct
from collections import Counter
from collections.abc import Collection, Sequence
from fractions import Fraction
from itertools import accumulate


def _powers(ratio: int, count: int) -> list[int]:
    return list(accumulate(range(count - 1), lambda value, _: value * ratio >> 63, initial=2**63))


COARSE, FINE = _powers(0x7E03FAAFFBBE924A, 3072), _powers(0x7FFF80003FFFEAAB, 1024)


def _weight(gap: int) -> int:
    return COARSE[gap // 1024] * FINE[gap % 1024] >> 64 >> 22 if gap < 3072 * 1024 else 0


def _penalize(score: int, uses: int, fixed: dict[str, int]) -> int:
    penalty = fixed["repeat-penalty"]
    scaled = (score << 32) // penalty if score > 0 else -(-score * penalty >> 32)
    frequency, presence = (fixed[f"{k}-penalty"] + 2**15 >> 16 for k in ("frequency", "presence"))
    return max(1 - 2**31, min(2**31 - 1, scaled - uses * frequency - presence))


def choose(
    logits: Sequence[int], history: list[int], settings: dict[str, str], allowed: Collection[int]
) -> int:
    """settings has every flag's value, under its name without the leading dashes."""
    fixed = {name: round(Fraction(text) * 2**32) for name, text in settings.items()}
    scores = {token: logits[token] for token in allowed}
    for token, uses in Counter(history[::-1][: int(settings["repeat-last-n"])]).items():
        if token in scores:
            scores[token] = _penalize(scores[token], uses, fixed)
    ranked = sorted(scores, key=lambda token: (-scores[token], token))
    if fixed["temp"] == 0:
        return ranked[0]
    ranked = ranked[: int(settings["top-k"]) or None]
    gaps = {token: scores[ranked[0]] - scores[token] for token in ranked}
    if fixed["top-p"] < 2**32:
        sums = list(accumulate(_weight(gaps[token]) for token in ranked))
        ranked = ranked[: 1 + sum(part << 32 < sums[-1] * fixed["top-p"] for part in sums)]
    kept = sorted(token for token in ranked if _weight(gaps[token]) >= fixed["min-p"] << 8)
    sums = list(accumulate(_weight((gaps[token] << 32) // fixed["temp"]) for token in kept))
    shift = sums[-1].bit_length() - 32
    divisor = sums[-1] >> shift
    edges = [((part >> shift << 31) + divisor // 2) // divisor for part in sums]
    counter = struct.pack("<3Q", int(settings["seed"]) % 2**64, 0, len(history))
    random = int.from_bytes(hashlib.sha256(counter).digest()[:4], "big") // 2
    return next(token for token, edge in zip(kept, edges, strict=True) if edge > random)


def digest_step(chain: bytes, logits: Sequence[int]) -> bytes:
    data = struct.pack(f"<{len(logits)}i", *logits)
    chunks = (data[start : start + 4 * 4096] for start in range(0, len(data), 4 * 4096))
    return hashlib.sha256(chain + b"".join(hashlib.sha256(c).digest() for c in chunks)).digest()
