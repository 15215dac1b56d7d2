"""64 staggered requests: greedy, sampled and constrained, with shared prefixes, some cancelled."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench.chat_client import Answer, Body, chat, user

REQUESTS = 64
CANCEL_EVERY = 7
SYSTEM_PROMPTS = [
    "You are the librarian of a small harbour town. You answer at length, and with examples.",
    "You are the librarian of a small harbour town. You have read every book about the sea.",
    "You teach science to children, and you like to explain each step in turn.",
]
TOPICS = ["tides", "lighthouses", "salt", "maps", "whales", "knots", "storms", "stars"]
SCHEMA = {
    "type": "object",
    "properties": {
        "title": {"type": "string", "maxLength": 30},
        "facts": {"type": "array", "items": {"type": "string"}, "minItems": 2},
    },
    "required": ["title", "facts"],
    "additionalProperties": False,
}


def bodies(count: int, max_tokens: int) -> list[Body]:
    """All differ. Every setting is given, so that two servers are asked the same."""
    out = []
    for i in range(count):
        system = {"role": "system", "content": SYSTEM_PROMPTS[i % len(SYSTEM_PROMPTS)]}
        body = {
            "messages": [system, *user(f"Tell me all about {TOPICS[i // 2 % len(TOPICS)]}.")],
            "temperature": 0.9 if i % 2 else 0,
            "top_k": 40,
            "top_p": 0.95,
            "min_p": 0.05,
            "seed": i,
            "max_tokens": max_tokens - i % 16,
            "logprobs": True,
            "top_logprobs": 2,
        }
        if i % 5 < 1:
            schema = {"name": "notes", "schema": SCHEMA}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        out.append(body)
    return out


def run(port: int, distinct: list[Body], gap_seconds: float) -> list[tuple[int, Answer]]:
    """Sends each body equally often, in a seeded order. Gives each answer with its body's index."""
    shuffler = random.Random(1)
    order = [i % len(distinct) for i in range(REQUESTS)]
    shuffler.shuffle(order)
    with ThreadPoolExecutor(REQUESTS) as pool:
        futures = []
        for number, index in enumerate(order, 1):
            hang_up_after = 0 if number % CANCEL_EVERY else shuffler.randint(1, 12)
            futures.append(pool.submit(chat, port, distinct[index], hang_up_after))
            time.sleep(shuffler.uniform(0, 2 * gap_seconds))
        return [(index, future.result()) for index, future in zip(order, futures, strict=True)]


@dataclass
class Verdict:
    cancelled: int
    other_tokens: int  # requests that differ from their solo run
    other_scores: int
    distinct_texts: int  # among the complete answers
    distinct_scores: int


def judge(answers: list[tuple[int, Answer]], solo: list[Answer]) -> Verdict:
    other_tokens = other_scores = 0
    for index, answer in answers:
        expected = solo[index]
        end = None if answer.complete else len(answer.scores)
        other_tokens += answer.tokens() != expected.tokens()[:end]
        other_scores += answer.scores != expected.scores[:end]
    complete = [(index, answer) for index, answer in answers if answer.complete]
    return Verdict(
        len(answers) - len(complete),
        other_tokens,
        other_scores,
        len({(index, answer.text) for index, answer in complete}),
        len({(index, repr(answer.scores)) for index, answer in complete}),
    )
