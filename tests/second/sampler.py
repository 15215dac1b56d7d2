"""From logits to tokens and the digest: docs/sampling.md, in its order and with its names."""

import struct
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from hashlib import sha256
from itertools import accumulate

from arithmetic import Vector, clamp, cut, log56

ONE = 2**32
Scores = dict[int, int]  # of the candidates, by token


def setting(decimal: str | Fraction) -> int:
    return round(Fraction(decimal) * ONE)


@dataclass
class Settings:
    """With every step off. What is not a count is times 2^32; a bias of None is a ban."""

    temperature: int = ONE
    top_k: int = 0
    typical_p: int = ONE
    top_p: int = ONE
    min_p: int = 0
    xtc_probability: int = 0
    xtc_threshold: int = 0
    repeat_penalty: int = ONE
    frequency_penalty: int = 0
    presence_penalty: int = 0
    repeat_last_n: int = 0
    logit_bias: list[tuple[int, int | None]] = field(default_factory=list)
    seed: int = 0
    choice: int = 0


def narrow(s: int) -> int:
    return (s + 2**15) // 2**16


def powers(ratio: int, count: int) -> Vector:
    return list(accumulate(range(count - 1), lambda x, _: x * ratio // 2**63, initial=2**63))


COARSE, FINE = powers(0x7E03FAAFFBBE924A, 3072), powers(0x7FFF80003FFFEAAB, 1024)


def exp(g: int) -> int:
    return COARSE[g // 1024] * FINE[g % 1024] // 2**64 if g < 3072 * 1024 else 0


def ranked(scores: Scores) -> list[int]:
    return sorted(scores, key=lambda token: (-scores[token], token))


def only(scores: Scores, tokens: list[int]) -> Scores:
    return {token: scores[token] for token in tokens}


def weights(scores: Scores, temperature: int = ONE) -> Scores:
    best = max(scores.values())
    return {t: exp((best - score) * ONE // temperature) // 2**22 for t, score in scores.items()}


def biased(scores: Scores, biases: list[tuple[int, int | None]]) -> Scores:
    scores = dict(scores)
    for token, bias in biases:
        if bias is None:
            scores.pop(token, None)
        elif token in scores:
            scores[token] = clamp(scores[token] + narrow(bias), 2**31 - 1)
    return scores


def penalised(scores: Scores, history: list[int], settings: Settings) -> Scores:
    scores, last, factor = dict(scores), settings.repeat_last_n, settings.repeat_penalty
    for token, n in Counter(history[max(len(history) - last, 0) if last >= 0 else 0 :]).items():
        if token in scores:
            score = scores[token]
            scaled = score * ONE // factor if score > 0 else -(-score * factor // ONE)
            penalty = n * narrow(settings.frequency_penalty) + narrow(settings.presence_penalty)
            scores[token] = clamp(scaled - penalty, 2**31 - 1)
    return scores


def top_k(scores: Scores, k: int) -> Scores:
    return only(scores, ranked(scores)[:k]) if k > 0 else scores


def typical_p(scores: Scores, p: int) -> Scores:
    if p == ONE:
        return scores
    weight, best = weights(scores), max(scores.values())
    total = sum(weight.values())
    mean = best - sum(weight[token] * (best - score) for token, score in scores.items()) // total
    order = sorted(scores, key=lambda token: (abs(scores[token] - mean), token))
    sums = accumulate(weight[token] for token in order)
    count = next(i + 1 for i, so_far in enumerate(sums) if so_far > total * p // ONE)
    return only(scores, order[:count])


def top_p(scores: Scores, p: int) -> Scores:
    if p == ONE:
        return scores
    order, weight = ranked(scores), weights(scores)
    sums = list(accumulate(weight[token] for token in order))
    count = next(i + 1 for i, total in enumerate(sums) if total * ONE >= sums[-1] * p)
    return only(scores, order[:count])


def min_p(scores: Scores, p: int) -> Scores:
    return only(scores, [token for token, weight in weights(scores).items() if weight >= p * 2**8])


def xtc(scores: Scores, threshold: int) -> Scores:
    weight = weights(scores)
    total = sum(weight.values())
    likely = sum(w * ONE >= total * threshold for w in weight.values())
    return only(scores, ranked(scores)[max(likely - 1, 0) :])


def edges(scores: Scores, temperature: int) -> Scores:
    """In order of id."""
    weight, order = weights(scores, temperature), sorted(scores)
    sums = list(accumulate(weight[token] for token in order))
    shift = sums[-1].bit_length() - 32
    divisor = sums[-1] >> shift
    values = [((total >> shift) * 2**31 + divisor // 2) // divisor for total in sums]
    return dict(zip(order, values, strict=True))


def random_numbers(seed: int, choice: int, position: int) -> tuple[int, int]:
    """`random` and `chance`."""
    data = struct.pack("<QQQ", seed % 2**64, choice, position)
    first, second = struct.unpack_from(">II", sha256(data).digest())
    return first // 2, second


def final_edges(candidates: Scores, history: list[int], settings: Settings) -> Scores:
    """All but the draw. `history` is the prompt and the answer so far."""
    scores = penalised(biased(candidates, settings.logit_bias), history, settings)
    if settings.temperature == 0:
        return {ranked(scores)[0]: 2**31}
    scores = typical_p(top_k(scores, settings.top_k), settings.typical_p)
    scores = min_p(top_p(scores, settings.top_p), settings.min_p)
    _, chance = random_numbers(settings.seed, settings.choice, len(history))
    if chance < settings.xtc_probability:
        scores = xtc(scores, settings.xtc_threshold)
    return edges(scores, settings.temperature)


def choose(candidates: Scores, history: list[int], settings: Settings) -> int:
    random, _ = random_numbers(settings.seed, settings.choice, len(history))
    return next(
        t for t, edge in final_edges(candidates, history, settings).items() if edge > random
    )


def log_probabilities(logits: Vector) -> Vector:
    top = max(logits)
    total = sum(exp(top - logit) for logit in logits) // 2**22
    log_total = (log56(total) - 40 * 2**56) * 0xB17217F7D1CF79AC // 2**80
    return [(-(top - logit) * 2**24 - log_total + 2**7) // 2**8 for logit in logits]


def chained(chain: bytes, logits: Vector) -> bytes:
    """The digest after one more step. It starts as 32 zero bytes."""
    chunks = [struct.pack(f"<{len(chunk)}i", *chunk) for chunk in cut(logits, 4096)]
    return sha256(chain + b"".join(sha256(chunk).digest() for chunk in chunks)).digest()
