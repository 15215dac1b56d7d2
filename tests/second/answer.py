"""One answer, a row of logits at a time: its tokens, text, end and digest (docs/sampling.md)."""

import re
from dataclasses import dataclass, field

import sampler
from arithmetic import Vector
from sampler import Settings
from tokenizer import Tokenizer, utf8
from unchecked import Unchecked

# The start of a UTF-8 character, at the end of some bytes.
UNFINISHED = re.compile(
    rb"(?:[\xc2-\xf4]|\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf]"
    rb"|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]?)\Z"
)
THINK, END_THINK, SPACE = "<think>", "</think>", " \t\n\v\f\r"
REASONING_TAGS = {THINK: THINK, END_THINK: END_THINK, "[THINK]": THINK, "[/THINK]": END_THINK}
CALL_TAG = re.compile(r"tool_call|python_tag|\[ARGS\]|\[CALL_ID\]|function|parameter", re.I)


@dataclass
class Answer:
    tokenizer: Tokenizer
    prompt: list[int]
    settings: Settings
    context: int
    max_tokens: int = -1
    stop: list[str] = field(default_factory=list)
    ignore_eos: bool = False
    chat: str | None = None  # the prompt's text, if it is a chat's

    ids: list[int] = field(default_factory=list)
    data: bytes = b""
    digest: bytes = bytes(32)

    def take(self, logits: Vector) -> int:
        """Chooses the next token."""
        removed = self.tokenizer.never_sampled | (self.tokenizer.ends if self.ignore_eos else set())
        candidates = {t: logits[t] for t in self.tokenizer.ids[: len(logits)] if t not in removed}
        token = sampler.choose(candidates, self.prompt + self.ids, self.settings)
        self.ids.append(token)
        self.data += self.bytes_of(token)
        self.digest = sampler.chained(self.digest, logits)
        return token

    def bytes_of(self, token: int) -> bytes:
        output, spelling = self.tokenizer.outputs[token], self.tokenizer.spellings[token]
        if token in self.tokenizer.ends:
            return b""
        if output or self.chat is None:
            return output
        if CALL_TAG.search(spelling):
            raise Unchecked(f"this program leaves out tools, so it cannot spell {spelling}")
        return utf8(REASONING_TAGS.get(spelling, ""))

    def limit_reached(self) -> str | None:
        """Any end but a stop string's."""
        if self.ids and self.ids[-1] in self.tokenizer.ends:
            return "end_token"
        if len(self.ids) == self.max_tokens:
            return "max_tokens"
        return "context" if len(self.prompt) + len(self.ids) == self.context else None

    def characters(self) -> str:
        data = self.data if self.limit_reached() else UNFINISHED.sub(b"", self.data)
        return data.decode(errors="replace")

    def first_stop(self) -> tuple[int, int] | None:
        """Where it starts, and which it is."""
        text = self.characters()
        found = [(text.find(stop), i) for i, stop in enumerate(self.stop) if stop and stop in text]
        return min(found, default=None)

    def finish(self) -> str | None:
        return "stop_string" if self.first_stop() else self.limit_reached()

    def text(self) -> str:
        """As far as it has been shown."""
        text = self.characters()
        if stop := self.first_stop():
            return text[: stop[0]]
        if self.finish():
            return text
        held = (at for at in range(len(text)) if any(s.startswith(text[at:]) for s in self.stop))
        return text[: next(held, len(text))]


def parts(answer: Answer, continued: bool) -> list[dict[str, str]] | None:
    """Splits the reasoning from a chat's reply (docs/tools.md). None if there is just the text."""
    asked, text = answer.chat, answer.text()
    opened = asked.rstrip(SPACE).endswith(THINK)
    start = text.lstrip(SPACE)
    if continued and THINK in asked + text:
        raise Unchecked("this program leaves out reasoning in a message that is continued")
    if text and not answer.finish() and (opened or THINK.startswith(start[: len(THINK)])):
        raise Unchecked("this program leaves out reasoning in an answer that was cancelled")
    if not text or not (opened or start.startswith(THINK)):
        return None
    reasoning, _, rest = (start if opened else start.removeprefix(THINK)).partition(END_THINK)
    pieces = {"reasoning": reasoning.strip(SPACE), "text": rest.lstrip(SPACE)}
    return [{"kind": kind, "text": piece} for kind, piece in pieces.items() if piece]


def scores(tokenizer: Tokenizer, logits: Vector, token: int, count: int) -> Vector:
    """A token's log-probability, and then the id and that of each of the `count` likeliest."""
    logprobs = sampler.log_probabilities(logits)
    listed = {
        t: logits[t] for t in tokenizer.ids[: len(logits)] if t not in tokenizer.never_sampled
    }
    return [logprobs[token], *(x for t in sampler.ranked(listed)[:count] for x in (t, logprobs[t]))]
