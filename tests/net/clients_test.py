"""Clients that we did not write, and a real model. Each is optional."""

import re

import lib
from net.serving import CHAT, COMPLETIONS, serve, strict_json

HELLO = [{"role": "user", "content": "Hello"}]


@lib.test
def serve_works_with_the_openai_package():
    openai = lib.need_module("openai")
    with serve(lib.ENGINE, "-n", 16, "--ignore-eos") as server:
        client = openai.OpenAI(
            base_url=f"http://127.0.0.1:{server.port}/v1",
            api_key="unused",
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False),
            _strict_response_validation=True,
        )
        (model,) = client.models.list()
        assert client.models.retrieve(model.id).id == "Tiny-Model"

        request = {"model": model.id, "messages": HELLO, "n": 2, "logprobs": True}
        whole = client.chat.completions.create(**request)
        with client.chat.completions.stream(
            **request, stream_options={"include_usage": True}
        ) as stream:
            for _ in stream:
                pass
            streamed = stream.current_completion_snapshot
        assert whole.usage.completion_tokens == streamed.usage.completion_tokens == 32
        for ours, theirs in zip(whole.choices, streamed.choices, strict=True):
            assert ours.message.content == theirs.message.content
            assert ours.logprobs.content == theirs.logprobs.content

        completion = client.completions.create(model=model.id, prompt=["a", "b"], logprobs=2)
        assert [len(choice.logprobs.tokens) for choice in completion.choices] == [16, 16]

        for kind, fields in [
            (openai.NotFoundError, {"model": "other"}),
            (openai.BadRequestError, {"modalities": ["audio"]}),
        ]:
            caught = None
            try:
                client.chat.completions.create(**request | fields)
            except kind as error:
                caught = error.param
            assert caught in fields


@lib.test
def serve_suggests_a_curl_command_that_works():
    curl = lib.need_tool("curl")
    with serve(lib.ENGINE, "-n", 4) as server:
        url, body = re.search(r"curl (\S+) -d '(.*)'", server.log()).groups()
        assert url.startswith(f"http://127.0.0.1:{server.port}/")
        printed = lib.run(curl, "-q", "--noproxy", "*", "-sS", url, "-d", body, text=False).stdout
        assert strict_json(printed)["choices"][0]["message"]["role"] == "assistant"


@lib.test
def serve_chats_with_a_real_model():
    model = lib.need_model("SmolLM2-135M-Instruct-Q4_K_M.gguf")
    question = [{"role": "user", "content": "What is the capital of France?"}]
    with serve(lib.ENGINE, "--temp", 0, "-n", 100, model=model) as server:
        reply = server.post(CHAT, messages=question, logprobs=True).json()
        (choice,) = reply["choices"]
        assert "Paris" in choice["message"]["content"] and choice["finish_reason"] == "stop"
        assert len(choice["logprobs"]["content"]) == reply["usage"]["completion_tokens"] - 1

        again = server.post(CHAT, messages=question, logprobs=True).json()
        assert again["usage"]["prompt_tokens_details"]["cached_tokens"] > 0
        assert again["choices"] == [choice]

        # Scoring tools count on an entry for the end token.
        ended = server.post(COMPLETIONS, prompt="Hi", logit_bias={"2": 100}, logprobs=1).json()
        assert ended["choices"][0]["logprobs"]["tokens"] == ["<|im_end|>"]
