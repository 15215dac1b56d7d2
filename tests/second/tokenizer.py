"""Text to tokens and back, as docs/tokenizers.md has it."""

import re
import unicodedata
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from unchecked import Unchecked

TEXT, CONTROL, USER_DEFINED, PADDING, BYTE = "text", "control", "user-defined", "padding", "byte"
KINDS = {1: TEXT, 2: CONTROL, 3: CONTROL, 4: USER_DEFINED, 5: PADDING, 6: BYTE}

PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
ALPHABET = {chr(byte): byte for byte in PRINTABLE}
ALPHABET |= {chr(256 + i): byte for i, byte in enumerate(sorted({*range(256)} - {*PRINTABLE}))}

ALWAYS_ENDS = """<|endoftext|> <|end_of_text|> <|im_end|> <|eot_id|> <|eom_id|> <|eot|> <|end|>
    <|return|> <|call|> <end_of_turn> <end_of_utterance> <｜end▁of▁sentence｜>"""
ENDS_UNLESS_TEXT = "</s> <eos> <EOT> [EOS] [EOT] <|fim_pad|> <|repo_name|> <|file_sep|>"

# Python's expressions have no \p, so <L>, <N>, <P> and <S> stand for the members of a class.
G = r"'s|'t|'re|'ve|'m|'ll|'d| ?[<L>]+| ?[<N>]+| ?[^<S><L><N>]+|[<S>]+(?![^<S>])|[<S>]+"
W1 = (
    r"'(?:[sSſ]|[tT]|[rR][eE]|[vV][eE]|[mM]|[lL][lL]|[dD])|[^\r\n<L><N>]?[<L>]+|[<N>]{1,1}"
    r"| ?[^<S><L><N>]+[\r\n]*|[<S>]*[\r\n]+|[<S>]+(?![^<S>])|[<S>]+"
)
W3 = W1.replace("{1,1}", "{1,3}")
WHITE_SPACE = "\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"

LLAMA_3 = "llama-bpe falcon-h1 falcon3 jina-v5-nano lfm2 llama-v3 llama3 midm-2.0"
WHOLE_PIECES = f"{LLAMA_3} glm4 glm5"
RULES = {
    """gpt-2 a.x-4.0 exaone4 gigachat granite-docling jais jina-de jina-es jina-v1-en mellum mpt
    olmo phi-2 roberta-bpe trillion""": [G],
    """qwen2 deepseek-r1-qwen domyn-edge f2llmv2 grok-2 hunyuan kormo megrez solar-open
    stablelm2""": [W1],
    f"{WHOLE_PIECES} chatglm-bpe dbrx smaug-bpe": [W3],
    "smollm codeshell command-r exaone mellum2 minerva-7b refact starcoder": ["[<N>]", G],
    "default": ["[<P>$+<=>^~|]+", G, "[<N>]+", "[0-9]{3}"],
}


def characters(data: bytes) -> str:
    """A byte outside UTF-8 becomes a lone surrogate, which is in no class."""
    return data.decode(errors="surrogateescape")


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def category(character: str) -> str:
    """Its first letter in Unicode 16, where this Python's version of Unicode can tell."""
    name, version = unicodedata.category(character), int(unicodedata.unidata_version.split(".")[0])
    maybe_newer = name[0] in "LNP" and unicodedata.ucd_3_2_0.category(character) == "Cn"
    if (version < 16 and name == "Cn") or (version > 16 and maybe_newer):
        raise Unchecked(f"U+{ord(character):04X} needs Unicode 16, and this Python has {version}")
    return name[0]


def split(text: str, expressions: list[str]) -> list[str]:
    pieces, seen = [text], {*text, *"a0!"}
    for expression in expressions:
        for name in "LNP":
            members = "".join(sorted(c for c in seen if category(c) == name))
            expression = expression.replace(f"<{name}>", re.escape(members))
        pattern = re.compile(f"({expression.replace('<S>', WHITE_SPACE)})")
        pieces = [part for piece in pieces for part in pattern.split(piece) if part]
    return pieces


def merge(symbols: list[bytes], rank: Callable[[bytes, bytes], Any]) -> list[bytes]:
    """Joins the leftmost pair of the lowest rank, until no pair has a rank."""
    while True:
        ranks = [(rank(*pair), i) for i, pair in enumerate(pairwise(symbols))]
        ranks = [(value, i) for value, i in ranks if value is not None]
        if not ranks:
            return symbols
        _, i = min(ranks)
        symbols[i : i + 2] = [symbols[i] + symbols[i + 1]]


def through_alphabet(spelling: str) -> bytes | None:
    return bytes(map(ALPHABET.__getitem__, spelling)) if {*spelling} <= ALPHABET.keys() else None


class Tokenizer:
    def __init__(self, metadata: dict[str, Any], split_rule: str = "") -> None:
        keys = self.keys = {k.removeprefix("tokenizer.ggml."): v for k, v in metadata.items()}
        self.bpe = {"gpt2": True, "llama": False}[keys["model"]]
        self.rule = (split_rule or keys.get("pre") or "default") if self.bpe else ""
        self.spellings: list[str] = keys["tokens"]
        self.ids = range(len(self.spellings))
        defaults = {} if self.bpe else {"unknown": 0, "bos": 1, "eos": 2}
        names = "unknown", "bos", "eos", "eot", "eom"
        named = {name: keys.get(f"{name}_token_id", defaults.get(name, -1)) for name in names}
        self.named = {name: token for name, token in named.items() if token in self.ids}
        self.ends = {self.named[name] for name in ("eos", "eot", "eom") if name in self.named}
        self.kinds = [self.corrected_kind(token) for token in self.ids]
        self.mark_ends()
        self.never_sampled = {token for token in self.ids if self.kinds[token] == PADDING}
        self.never_sampled |= {*keys.get("suppress_tokens", ())}
        self.outputs = [self.output(token) for token in self.ids]
        self.index()
        name = re.search("phi-?3", metadata.get("general.name", ""), re.IGNORECASE)
        self.phi3 = not self.bpe and (name or metadata.get("general.architecture") == "phi3")

    def corrected_kind(self, token: int) -> str:
        spelling = self.spellings[token]
        kind = KINDS[self.keys["token_type"][token]] if "token_type" in self.keys else TEXT
        if not self.bpe and kind == TEXT and re.fullmatch("<0x[0-9A-Fa-f]{2}>", spelling):
            kind = BYTE
        if spelling in ("", f"[PAD{token}]"):
            kind = PADDING
        if token in self.named.values() and kind != BYTE:
            bracketed = re.fullmatch(r"<.+>|\[.+\]", spelling, re.DOTALL)
            return CONTROL if kind != TEXT or bracketed else kind
        return kind

    def mark_ends(self) -> None:
        always, unless_text = {*ALWAYS_ENDS.split()}, {*ENDS_UNLESS_TEXT.split()}
        harmony = "<|return|>" in self.spellings and "<|call|>" in self.spellings
        for token, (spelling, kind) in enumerate(zip(self.spellings, self.kinds, strict=True)):
            if kind != PADDING and (spelling in always or spelling in unless_text and kind != TEXT):
                self.kinds[token] = CONTROL
                if not (harmony and spelling == "<|end|>"):
                    self.ends.add(token)

    def output(self, token: int) -> bytes:
        spelling, kind = self.spellings[token], self.kinds[token]
        if kind in (CONTROL, PADDING):
            return b""
        if kind == BYTE:
            return bytes.fromhex(spelling[3:5])
        if not self.bpe:
            return utf8(spelling.replace("▁", " "))
        return (kind == TEXT and through_alphabet(spelling)) or utf8(spelling)

    def index(self) -> None:
        """Finds tokens by their bytes. Of two that are alike, the lower id is kept."""
        self.special: dict[bytes, int] = {}
        self.merged: dict[bytes, int] = {}
        self.byte_tokens: dict[bytes, int] = {}
        for token in reversed(self.ids):
            spelling, kind, output = self.spellings[token], self.kinds[token], self.outputs[token]
            if kind in (CONTROL, USER_DEFINED) and spelling:
                self.special[utf8(spelling)] = token
            if kind == BYTE:
                self.byte_tokens[output] = token
            if self.bpe and kind == TEXT and through_alphabet(spelling):
                self.merged[output] = token
            if not self.bpe and kind in (TEXT, USER_DEFINED) and " " not in spelling:
                self.merged[output] = token
        self.special_lengths = sorted({*map(len, self.special)}, reverse=True)
        self.ranks: dict[tuple[bytes, bytes], int] = {}
        for rank, entry in enumerate(self.keys["merges"] if self.bpe else ()):
            left, right = map(through_alphabet, entry.split(" ", 1))
            if left and right and left + right in self.merged:
                self.ranks.setdefault((left, right), rank)

    def encode_bpe(self, fragment: bytes) -> list[int]:
        (expressions,) = (rule for names, rule in RULES.items() if self.rule in names.split())
        ids = []
        for piece in map(utf8, split(characters(fragment), expressions)):
            if self.rule in WHOLE_PIECES.split() and piece in self.merged:
                ids.append(self.merged[piece])
                continue
            symbols = [bytes([byte]) for byte in piece]
            symbols = [s for s in symbols if s in self.merged or s in self.byte_tokens]
            for symbol in merge(symbols, lambda *pair: self.ranks.get(pair)):
                ids.append((self.merged if symbol in self.merged else self.byte_tokens)[symbol])
        return ids

    def score_rank(self, left: bytes, right: bytes) -> float | None:
        if left + right not in self.merged:
            return None
        return -self.keys["scores"][self.merged[left + right]] if "scores" in self.keys else 0

    def encode_sentencepiece(self, fragment: bytes) -> list[int]:
        text = " " * self.keys.get("add_space_prefix", True) + characters(fragment).replace(
            "▁", " "
        )
        unknown = self.named.get("unknown")
        usable = unknown not in (None, self.named.get("bos"), *self.ends)
        ids, in_run = [], False
        for symbol in merge(list(map(utf8, text)), self.score_rank):
            tokens = [self.byte_tokens.get(bytes([byte])) for byte in symbol]
            tokens = [self.merged[symbol]] if symbol in self.merged else tokens
            if None not in tokens:
                ids += tokens
            elif usable and not in_run:
                ids.append(unknown)
            in_run = None in tokens
        return ids

    def special_at(self, data: bytes, at: int, trusted: list[bool]) -> bytes:
        for length in self.special_lengths:
            spelling = data[at : at + length]
            token = self.special.get(spelling)
            if token is not None and (
                self.kinds[token] != CONTROL or all(trusted[at : at + length])
            ):
                return spelling
        return b""

    def encode(self, data: bytes, trusted: list[bool] | None = None) -> list[int]:
        """`trusted` says which bytes may be part of a control token; by default, all."""
        encode_fragment = self.encode_bpe if self.bpe else self.encode_sentencepiece
        ids, start, at = [], 0, 0
        while at <= len(data):
            spelling = self.special_at(data, at, trusted or [])
            if (spelling or at == len(data)) and start < at:
                ids += encode_fragment(data[start:at])
            if not spelling:
                at += 1
                continue
            ids.append(self.special[spelling])
            at += len(spelling)
            if self.phi3 and spelling not in (b"<unk>", b"<s>", b"<|endoftext|>"):
                at = len(data) - len(data[at:].lstrip(b"\t\n\v\f\r "))
            start = at
        return self.with_bos_and_eos(ids)

    def with_bos_and_eos(self, ids: list[int]) -> list[int]:
        bos = []
        if self.keys.get("add_bos_token", not self.bpe or self.rule in LLAMA_3.split()):
            bos = [self.named["bos"]]
            ids = ids[1:] if ids[:1] == bos else ids
        if self.keys.get("add_eos_token") and ids[-1:] != [self.named["eos"]]:
            ids = [*ids, self.named["eos"]]
        return bos + ids
