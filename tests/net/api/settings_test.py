"""A setting from any API is honoured or refused by name on every route, and never dropped."""

from net.api.dialects import TOOLS, openai_answer, run, user
from net.serving import CHAT, COMPLETIONS, strict_json

HELLO = [user("Hello")]
CHATS = {
    CHAT: {"messages": HELLO},
    "/v1/responses": {"input": "Hello"},
    "/v1/messages": {"messages": HELLO},
    "/api/chat": {"messages": HELLO, "stream": False},
    "/api/generate": {"prompt": "Hello", "stream": False},
}
ROUTES = CHATS | {COMPLETIONS: {"prompt": "Hello"}, "/completion": {"prompt": "Hello"}}

tests = []
test = tests.append


def digest(server, path, **fields):
    reply = server.post(path, **ROUTES[path] | fields).json()
    return reply.get("choices", [reply])[0]["digest"]


def refusal(server, path, **fields):
    reply = server.post(path, **ROUTES[path] | fields)
    assert reply.status == 400, (path, fields, reply.body[:300])
    error = strict_json(reply.body)["error"]
    return error if isinstance(error, str) else error["message"]


@test
def common_settings_mean_the_same_in_every_chat(s):
    text, plain = openai_answer(s.generated, HELLO)
    for fields in [
        {"stop": [text[1:3]]},
        {"stop_sequences": [text[1:3]]},
        {"max_completion_tokens": 2},
        {"repetition_penalty": 0.01},
        {"logit_bias": {"100": 100}},
        {"response_format": {"type": "json_object"}},
        {"grammar": 'root ::= "abc"'},
        {"json_schema": {"const": 1}},
        {"reasoning_effort": "none"},
    ]:
        digests = {digest(s.generated, path, **fields) for path in CHATS}
        assert len(digests) == 1 and plain not in digests, fields


@test
def unbuilt_settings_are_refused_unless_neutral(s):
    for key, value, neutral, paths in [
        ("generation_prompt", "a", "", ROUTES),
        ("structural_tag", "{}", "", ROUTES),
        ("logits_processors", ["a"], [], ROUTES),
        ("cache_salt", "a", "", ROUTES),
        ("dry_multiplier", 1, 0, ROUTES),
        ("max_tool_calls", 2, None, ROUTES),
        ("parse_tool_calls", False, True, [CHAT, "/v1/responses", "/v1/messages", "/api/chat"]),
        ("add_special_tokens", True, False, CHATS),
        ("add_special_tokens", False, True, [COMPLETIONS, "/completion"]),
        ("n", 2, 1, CHATS.keys() - {CHAT}),
        ("system", "a", "", [CHAT, "/v1/responses", COMPLETIONS, "/completion"]),
        ("tools", TOOLS, [], ["/api/generate", COMPLETIONS, "/completion"]),
        ("parallel_tool_calls", False, True, ["/v1/messages"]),
    ]:
        for path in paths:
            assert f"'{key}'" in refusal(s.generated, path, **{key: value})
            assert digest(s.generated, path, **{key: neutral}) == digest(s.generated, path)


@test
def a_second_format_is_refused(s):
    own = {"type": "json_schema", "schema": {}}
    for path, fields in [
        ("/api/chat", {"format": "json"}),
        ("/v1/messages", {"output_config": {"format": own}}),
    ]:
        assert "only one" in refusal(s.generated, path, grammar='root ::= "a"', **fields)


run("settings", tests)
