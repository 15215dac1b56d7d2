"""Streams one chat from any OpenAI-style server on loopback, and times it."""

import http.client
import json
import time
from dataclasses import dataclass, field
from typing import Any

Body = dict[str, Any]


@dataclass
class Answer:
    text: str = ""
    scores: list[Any] = field(default_factory=list)  # each token's entry of `logprobs`
    digest: str | None = None
    complete: bool = False
    usage: Any = None
    sent: float = 0
    first: float = 0
    last: float = 0

    def tokens(self) -> tuple[str, ...]:
        return tuple(repr(score["bytes"]) for score in self.scores)

    def decode_rate(self) -> float:
        return (self.usage["completion_tokens"] - 1) / (self.last - self.first)


def user(text: str) -> list[Body]:
    return [{"role": "user", "content": text}]


def chat(port: int, body: Body, hang_up_after: int = 0) -> Answer:
    """With hang_up_after, it leaves once that many tokens' scores have come."""
    answer = Answer(sent=time.perf_counter())
    body = body | {"stream": True, "stream_options": {"include_usage": True}}
    peer = http.client.HTTPConnection("127.0.0.1", port, timeout=1800)
    try:
        peer.request("POST", "/v1/chat/completions", json.dumps(body))
        reply = peer.getresponse()
        assert reply.status == 200, reply.read()
        for line in reply:
            if line.startswith(b"data: {"):
                _add(answer, json.loads(line[6:]))
            if 0 < hang_up_after <= len(answer.scores):
                return answer
    finally:
        peer.close()
    assert answer.complete, "the stream ended early"
    return answer


def _add(answer: Answer, chunk: Body) -> None:
    assert "error" not in chunk, chunk
    answer.usage = chunk.get("usage") or answer.usage
    for choice in chunk["choices"]:
        text = choice["delta"].get("content") or ""
        answer.text += text
        answer.scores += (choice.get("logprobs") or {}).get("content") or []
        answer.digest = choice.get("digest")
        answer.complete = choice["finish_reason"] is not None
        if text or answer.complete:
            answer.last = time.perf_counter()
            answer.first = answer.first or answer.last
