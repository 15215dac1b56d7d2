"""Writes tiny models whose weights make them give chosen replies, through the real engine.

    model = scripted.model("qwen", {
        "weather": scripted.think("Look it up.") + scripted.call("weather", city="Oslo"),
        "21 degrees": ["It is", " warm."],       # the tool's result is the last message
        "split": ["<th", "ink>Hm</th", "ink>", "Yes"],
        "": ["Hello", "!"],                      # any other chat
    })
    with serving.serve(lib.ENGINE, model=model) as server: ...

A script is a list of pieces. Each piece is one token, and the end token follows the last. A piece
is text, bytes, or Control("<tool_call>"), a control token, which has no bytes. The first script
whose key occurs in the last message's content is played, so put "" last.

    style      the template                                       write calls with
    "qwen"     like Qwen3's: the model opens <think> itself       call()
    "opened"   the same, but the prompt ends in <think>           call()
    "llama"    like Llama 3's: no reasoning, one call a turn      llama_call()
    "harmony"  the caller's, with gpt-oss's control tokens

The templates render tools, calls, results and enable_thinking. A script does not know whether
thinking is on: with it off, use one without think(). They end a prompt with white space that is a
token of its own for each script, and attention is zero, so the last token decides the next. A raw
prompt or a continued assistant message lacks that cue: after={":": pieces} plays a script when the
prompt ends in that ASCII character, and otherwise the reply is empty.

The next piece has a probability of almost 1, also at the default temperature. If a grammar or a
bias forbids it, the model leaves the script for good and ends as soon as it may: it prefers the end
token, then the characters of STRAY in order. A prompt costs about one token a byte.
"""

import itertools
import json
from pathlib import Path
from typing import Any

import lib

gguf = lib.need_module("gguf")
numpy = lib.need_module("numpy")


class Control(str):
    """The spelling of a control token."""


Piece = str | bytes
STRAY = '"}]:,0>{['
CONTEXT = 8192

QWEN = r"""
{%- if tools %}<|im_start|>system
Tools, to be called as <tool_call>{"name": ..., "arguments": ...}</tool_call>:
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}<|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{% if message.reasoning_content %}<think>
{{ message.reasoning_content }}
</think>

{% endif %}
{%- if message.role == 'tool' %}<tool_response>{{ message.content }}</tool_response>
{%- else %}{{ message.content }}{% endif %}
{%- for call in message.tool_calls %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% if enable_thinking is false %}<think>

</think>
{% else %}OPENING{% endif %}CUE{% endif %}"""

LLAMA = r"""
{{- bos_token }}
{%- if tools %}<|start_header_id|>system<|end_header_id|>
Tools, to be called as {"name": ..., "parameters": ...}:
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}<|eot_id|>{% endif %}
{%- for message in messages %}<|start_header_id|>
{{- 'ipython' if message.role == 'tool' else message.role }}<|end_header_id|>
{{ message.content }}
{%- for call in message.tool_calls -%}
{"name": "{{ call.function.name }}", "parameters": {{ call.function.arguments | tojson }}}
{%- endfor %}<|eot_id|>{% endfor %}
{%- if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>CUE{% endif %}"""

# The template, and its control tokens: the end token first, then the start token.
_CHATML = ["<|im_end|>", "<|endoftext|>", "<|im_start|>"]
_HEADERS = ["<|eot_id|>", "<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>"]
STYLES = {
    "qwen": (QWEN.replace("OPENING", ""), _CHATML),
    "opened": (QWEN.replace("OPENING", "<think>"), _CHATML),
    "llama": (LLAMA, _HEADERS),
    "harmony": ("", ["<|return|>", "<|startoftext|>", "<|call|>", "<|end|>", "<|start|>"]),
}
_serial = itertools.count()


def cut(text: str, size: int = 5) -> list[Piece]:
    """Pieces of `size` characters, which pay no heed to tags."""
    return [text[at : at + size] for at in range(0, len(text), size)]


def think(text: str) -> list[Piece]:
    """For the style "opened", drop the first piece."""
    return ["<think>", *cut(f"\n{text}\n"), "</think>", "\n\n"]


def call(name: str, /, **arguments: Any) -> list[Piece]:
    body = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return ["<tool_call>", *cut(f"\n{body}\n"), "</tool_call>"]


def llama_call(name: str, /, **arguments: Any) -> list[Piece]:
    return cut(json.dumps({"name": name, "parameters": arguments}, ensure_ascii=False))


def _cue(number: int) -> str:
    return "\r" + f"{number:b}".replace("0", " ").replace("1", "\t") + "\r\n"


def _choose_cue(keys: list[str]) -> str:
    tests = [
        f"{json.dumps(_cue(number))} if {json.dumps(key, ensure_ascii=False)}"
        " in messages[-1].content"
        for number, key in enumerate(keys)
    ]
    return "{{ " + " else ".join([*tests, '""']) + " }}"


class _Chain:
    """A vocabulary in which some tokens have a successor."""

    def __init__(self, controls: list[str]) -> None:
        self.alphabet = gguf.vocab.bytes_to_unicode()
        self.tokens: list[tuple[str, int]] = []
        self.successors: dict[int, int] = {}
        for piece in [*(bytes([byte]) for byte in range(256)), b"\0\1", *map(Control, controls)]:
            self.add(piece)
        self.merge = f"{self.alphabet[0]} {self.alphabet[1]}"  # a file must have one
        self.end = 257

    def add(self, piece: Piece) -> int:
        if isinstance(piece, Control):
            self.tokens.append((str(piece), gguf.TokenType.CONTROL))
        else:
            data = piece.encode() if isinstance(piece, str) else piece
            self.tokens.append(("".join(self.alphabet[b] for b in data), gguf.TokenType.NORMAL))
        return len(self.tokens) - 1

    def add_cue(self, number: int) -> int:
        self.tokens.append((_cue(number), gguf.TokenType.USER_DEFINED))
        return len(self.tokens) - 1

    def play(self, first: int, pieces: list[Piece]) -> None:
        ids = [first, *map(self.add, pieces), self.end]
        self.successors.update(itertools.pairwise(ids))

    def tables(self) -> tuple[Any, Any]:
        """The embeddings, one channel for each token with a successor and channel 0 for the rest,
        and the output matrix. The final norm turns a one-hot row into sqrt(width)."""
        width = (len(self.successors) // 64 + 1) * 64
        embeddings = numpy.zeros((len(self.tokens), width), numpy.float32)
        logits = numpy.zeros_like(embeddings)
        embeddings[:, 0] = 1
        logits[:256] = 4  # single bytes before the pieces of some other script
        for rank, token in enumerate([self.end, *STRAY.encode()]):
            logits[token] = 64 - 5 * rank
        for channel, (token, successor) in enumerate(self.successors.items(), 1):
            embeddings[token, [0, channel]] = 0, 1
            logits[successor, channel] = 84
        return embeddings, logits / numpy.float32(width**0.5)


def _add_weights(writer: Any, embeddings: Any, output: Any) -> None:
    width, inner = embeddings.shape[1], 32
    writer.add_block_count(1)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(1)
    writer.add_key_length(inner)
    writer.add_value_length(inner)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_tensor("token_embd.weight", embeddings)
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", numpy.ones(width, numpy.float32))
    for name in ("attn_q", "attn_k", "attn_v", "ffn_gate", "ffn_up"):
        writer.add_tensor(f"blk.0.{name}.weight", numpy.zeros((inner, width), numpy.float32))
    for name in ("attn_output", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", numpy.zeros((width, inner), numpy.float32))


def model(
    style: str,
    scripts: dict[str, list[Piece]],
    *,
    after: dict[str, list[Piece]] | None = None,
    path: Path | None = None,
    template: str | None = None,
    context: int = CONTEXT,
) -> Path:
    """Writes the file, by default in lib.TEMP. A template of the caller's has CUE at its end."""
    source, controls = STYLES[style]
    chain = _Chain(controls)
    for number, pieces in enumerate(scripts.values()):
        chain.play(chain.add_cue(number), pieces)
    for character, pieces in (after or {}).items():
        chain.play(ord(character), pieces)

    path = path or lib.TEMP / f"scripted-{style}-{next(_serial)}.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(context)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list([spelling for spelling, _ in chain.tokens])
    writer.add_token_types([int(kind) for _, kind in chain.tokens])
    writer.add_token_merges([chain.merge])
    writer.add_eos_token_id(chain.end)
    writer.add_bos_token_id(chain.end + 1)
    writer.add_add_bos_token(False)
    writer.add_chat_template((template or source).replace("CUE", _choose_cue(list(scripts))))
    _add_weights(writer, *chain.tables())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
