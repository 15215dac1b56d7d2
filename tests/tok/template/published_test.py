"""Published chat templates render byte for byte as they do in Transformers."""

import json
from collections import Counter
from unittest import mock

import reference
from conversations import CONVERSATIONS, USER, say

import lib


def check_conversations(source):
    cases = {
        (name, prompt): {"template": source, "add_generation_prompt": prompt, **conversation}
        for name, conversation in CONVERSATIONS.items()
        for prompt in (True, False)
    }
    statuses = Counter()
    for (name, case), mine in zip(cases.items(), reference.ours(list(cases.values())), strict=True):
        expected = reference.theirs(case)
        assert reference.agree(mine, expected), f"{name}: {mine} is not {expected}"
        statuses[mine["status"]] += 1
    assert statuses["ok"] >= 6, statuses


def check_continuing(source):
    utils = lib.need_module("transformers.utils.chat_template_utils")
    tools = CONVERSATIONS["tools offered"]["tools"]
    case = {"template": source, "tools": tools}
    empty = {"messages": [USER, say("assistant", "")], "continue_final_message": True}
    opened = reference.theirs(case | {"messages": [USER], "add_generation_prompt": True})
    assert reference.ours([case | empty]) == [opened]
    for content in ("The answer is", "Spaces follow:  "):
        messages = [USER, say("assistant", content)]
        options = {"tools": tools, "continue_final_message": True}
        [mine] = reference.ours([{"template": source, "messages": messages, **options}])
        with mock.patch.object(utils, "datetime", mock.Mock(now=lambda: reference.DATE)):
            [expected], _ = utils.render_jinja_template(
                [messages], chat_template=source, **options, **reference.TOKENS
            )
        assert mine == {"status": "ok", "text": expected}, f"{mine} is not {expected!r}"


def check(source):
    check_conversations(source)
    check_continuing(source)


@lib.test
def template_of_smollm2():
    config = lib.need_model("SmolLM2-135M-Instruct") / "tokenizer_config.json"
    check(json.loads(config.read_text(encoding="utf-8"))["chat_template"])


for path in sorted(lib.need_data("templates").glob("*.jinja")):
    lib.run_test(f"template_of_{path.stem}", check, path.read_text(encoding="utf-8"))
