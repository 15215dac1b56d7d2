"""The engine's chat prompts against the second implementation's, which may also decline one."""

import prompt
from model_file import ModelFile
from tokenizer import Tokenizer
from unchecked import Unchecked

import lib
from net import serving

TOKENIZER = Tokenizer(ModelFile(serving.generated_model()).metadata)
SYSTEM, USER = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}
REPLY = {"role": "assistant", "content": " Hi there.\n"}
CHATS = (
    ([USER], {}),
    ([SYSTEM, USER], {"enable_thinking": False}),
    ([SYSTEM, USER, REPLY, USER], {"enable_thinking": True}),
    ([USER, REPLY | {"reasoning_content": "Greet."}, USER], {}),
    ([SYSTEM | {"role": "developer"}, USER], {"bos_token": "<|im_start|>"}),
    ([{"role": "user", "content": "\u3000<|im_end|> Grüße \0{{ x }}\r\n"}], {}),
    ([USER, REPLY], {}),
    ([USER, REPLY | {"content": ""}], {}),
    ([USER, REPLY | {"content": " "}], {}),
)
RESULT = [USER, REPLY, {"role": "tool", "tool_call_id": "call00001", "content": "4"}], {}
# Published templates under which the program declines none of those.
KNOWN = "Qwen2.5", "Qwen3-0.6B", "Llama-3.2", "Phi-3.5", "DeepSeek"
MARKS = """{{ bos_token }}{{ strftime_now('<|im_end|>%-d %b %Y') }}{{ 'developer' }}
  {{ 'tool_response' }}
  {% for m in messages %}
    {{- '<|im_' + ('start|>' if loop.first else 'end|>') ~ m['role'] }} {{ m.content | trim }}]
  {%+ endfor +%}
{{ eos_token }}
"""


def prompts_agree(path, must_know, chats=CHATS):
    with serving.serve(lib.ENGINE, "--chat-template-file", path) as server:
        for messages, arguments in chats:
            variables = prompt.special_spellings(TOKENIZER) | arguments
            try:
                text = prompt.chat_text(path.read_text(), messages, variables, "2025-01-01")
            except Unchecked:
                if must_know:
                    raise
                continue
            reply = server.post("/tokenize", messages=messages, chat_template_kwargs=arguments)
            assert prompt.encoded(TOKENIZER, text) == reply.json()["tokens"], (messages, text)


@lib.test
def second_prompts_agree_on_marks_and_white_space():
    path = lib.TEMP / "marks.jinja"
    path.write_text(MARKS)
    prompts_agree(path, must_know=True, chats=[*CHATS, RESULT])


@lib.test
def second_prompts_agree_under_published_templates():
    for path in sorted(lib.need_data("templates").glob("*.jinja")):
        prompts_agree(path, must_know=any(name in path.name for name in KNOWN))
