"""Requests that reach every route, as a path and a body; None is a GET. Only ever add to them."""

from typing import Any

TEMPLATE = (
    '{# <think> <tool_call> "arguments" #}{% for tool in tools or [] %}+{% endfor %}'
    "{% for m in messages %}{{ m.content }}{% endfor %}{% if enable_thinking %}<think>{% endif %}"
)
SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}
FUNCTION = {"name": "f", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]

MODEL = {"model": "llama"}
CHAT = MODEL | {"messages": [{"role": "user", "content": "Hi"}]}
PROMPT = MODEL | {"prompt": "Hi"}
ENDLESS = {"ignore_eos": True}  # the generated model may end at once
SHORT = {"max_tokens": 3, "receipt": True}
OLLAMA_SHORT = {"options": {"num_predict": 3}, "receipt": True}
OLLAMA_THINKING = {"options": {"num_predict": 3} | ENDLESS, "think": True}
SCORED = {"logprobs": True, "top_logprobs": 1}
DIRECT = {"chat_template_kwargs": {"enable_thinking": False}}
ONE_CALL = {"tool_choice": "required", "parallel_tool_calls": False} | DIRECT
THINKING = {"chat_template_kwargs": {"enable_thinking": True}} | ENDLESS
USAGE = {"stream": True, "stream_options": {"include_usage": True}}
TEXTS = {"model": "bert", "input": ["a"]}
DOCUMENTS = {"model": "bert-rank", "query": "a", "documents": ["b"], "return_documents": True}

Probe = tuple[str, dict[str, Any] | None]


def both_ways(path: str, *bodies: dict[str, Any]) -> list[Probe]:
    return [(path, body | {"stream": stream}) for body in bodies for stream in (False, True)]


def mcp(method: str, **params: Any) -> Probe:
    return "/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


PROBES: list[Probe] = [
    *both_ways(
        "/v1/chat/completions",
        CHAT | SHORT | SCORED,
        CHAT | SHORT | THINKING,
        CHAT | ONE_CALL | {"tools": TOOLS},
    ),
    ("/v1/chat/completions", CHAT | SHORT | USAGE),
    ("/chat/completions", CHAT | SHORT),
    *both_ways("/v1/completions", PROMPT | SHORT | {"logprobs": 0}),
    *both_ways(
        "/v1/responses",
        MODEL | {"input": "Hi", "max_output_tokens": 16, "receipt": True},
        MODEL | ENDLESS | {"input": "Hi", "max_output_tokens": 16, "reasoning": {"effort": "low"}},
        MODEL | ONE_CALL | {"input": "Hi", "tools": [{"type": "function"} | FUNCTION]},
    ),
    ("/responses", MODEL | {"input": "Hi", "max_output_tokens": 16}),
    *both_ways("/completion", PROMPT | {"n_predict": 3, "n_probs": 1, "return_tokens": True}),
    ("/completions", PROMPT | {"n_predict": 3}),
    *both_ways(
        "/v1/messages",
        CHAT | SHORT,
        CHAT | SHORT | ENDLESS | {"thinking": {"type": "adaptive"}},
        CHAT
        | {"tools": [{"name": "f", "input_schema": SCHEMA}], "max_tokens": 400}
        | {"tool_choice": {"type": "tool", "name": "f"}, "thinking": {"type": "disabled"}},
    ),
    ("/v1/messages/count_tokens", CHAT),
    *both_ways(
        "/api/chat",
        CHAT | OLLAMA_SHORT | SCORED,
        CHAT | OLLAMA_THINKING,
        CHAT | ONE_CALL | {"tools": TOOLS},
    ),
    *both_ways("/api/generate", PROMPT | OLLAMA_SHORT, PROMPT | OLLAMA_THINKING),
    ("/api/show", MODEL),
    *((path, TEXTS) for path in ("/v1/embeddings", "/embeddings", "/embedding", "/api/embed")),
    ("/v1/embeddings", TEXTS | {"encoding_format": "base64", "receipt": True}),
    ("/api/embeddings", {"model": "bert", "prompt": "a"}),
    *((f"{prefix}/rerank", DOCUMENTS) for prefix in ("", "/v1", "/v2")),
    *((f"{prefix}/reranking", DOCUMENTS) for prefix in ("", "/v1")),
    ("/tokenize", PROMPT | {"return_token_strs": True}),
    ("/tokenize", MODEL | {"content": "Hi", "with_pieces": True}),
    ("/detokenize", MODEL | {"tokens": [72]}),
    ("/apply-template", CHAT),
    ("/slots/0?action=save", MODEL | {"filename": "a"}),
    ("/slots/0?action=erase", MODEL),
    ("/slots/0?action=restore", MODEL | {"filename": "a"}),
    mcp("initialize", protocolVersion="2025-06-18", capabilities={}),
    mcp("tools/list"),
    mcp("tools/call", name="generate", arguments=PROMPT | SHORT),
    mcp("tools/call", name="tokenize", arguments=MODEL | {"text": "Hi"}),
    mcp("tools/call", name="status"),
    mcp("unknown"),
    *((path, None) for path in ("/", "/page/chat.js", "/health", "/v1/health", "/metrics")),
    *((path, None) for path in ("/v1/models", "/v1/models/llama", "/models")),
    *((path, None) for path in ("/api/tags", "/api/ps", "/api/version")),
    *((path, None) for path in ("/tokenizer_info?model=llama", "/props?model=llama")),
    *((path, {}) for path in ("/v1/chat/completions", "/v1/messages", "/api/chat")),
    *((f"/api/{verb}", MODEL) for verb in ("pull", "push", "create", "copy", "delete", "blobs/a")),
]
