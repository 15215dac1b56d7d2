"""The chat page, in headless Chromium. SCREENSHOTS=folder keeps pictures of it."""

import contextlib
import json
import re
import select
import shutil
import socket
import sys
import threading
from pathlib import Path

import lib

sys.path.append("tests/net")
import browser
import scripted
import serving

HOSTILE = [
    "<script>window.owned = 1</script>",
    '<img src=x onerror="window.owned = 2">',
    " [link](javascript:window.owned=3) &amp; ",
    "**<b onclick=x>**`<svg onload=window.owned=4>`",
    "\n```\n</pre><iframe src=x>\n```",
]
CODE = (
    "def digest(path):\n"
    "    return hashlib.sha256(Path(path).read_bytes()).hexdigest()  # the whole file\n"
)
MODEL = scripted.model(
    "qwen",
    {
        "hash": [
            *scripted.think("They want the SHA-256 of a file. The standard library has it."),
            *["Use `hashlib`, which", " needs **no extra package**:", "\n\n```python\n", CODE],
            *["```\n\n", "It gives the same", " 64 digits as `sha256sum`."],
        ],
        "markup": [*scripted.think(HOSTILE[1]), *HOSTILE],
        "count": ["One", ", two", ", HELD", ", three"],
        "": ["Hello", "! How", " can I", " help?"],
    },
)
GREETING = "Hello! How can I help?"
DONE = '.assistant[aria-busy="false"]'


def visit(page, url):
    page.open(url)
    serving.until(lambda: page.each("#model", "e.value") not in ([], [""]))


def ask(page, text):
    answers = len(page.each(DONE))
    page.click("#message")
    page.type(text)
    page.press("Enter")
    serving.until(lambda: len(page.each(DONE)) > answers)


def last_request(page):
    requests = [event["request"] for event in page.reported("Network.requestWillBeSent")]
    return json.loads([r for r in requests if r["method"] == "POST"][-1]["postData"])


def check_quiet(page, url):
    """No script failed, the policy refused nothing, and nothing came from elsewhere."""
    assert not page.reported("Runtime.exceptionThrown") + page.reported("Log.entryAdded")
    for event in page.reported("Network.requestWillBeSent"):
        assert event["request"]["url"].startswith(url + "/"), event["request"]["url"]


@contextlib.contextmanager
def holding_proxy(server):
    """Passes bytes on, but no further than the word HELD. Gives its URL and the held clients."""
    held = []

    def relay(client):
        with client, server.connect() as upstream, contextlib.suppress(OSError):
            while True:
                source = select.select([client, upstream], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    return
                before, word, _ = data.partition(b"HELD")
                (upstream if source is client else client).sendall(before)
                if word:
                    held.append(client)
                    client.recv(1)
                    held.remove(client)
                    return

    def accept(listener):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", held


def is_only_for_browsers(_, server):
    for accept in ["", "*/*", "application/json", "text/html;q=0, */*", "text/html; q=0.00"]:
        assert server.get("/", f"Accept: {accept}").body == b"Ollama is running"
    for accept in ["text/html,application/xhtml+xml,*/*;q=0.8", "a/b, TEXT/HTML; q=0.01"]:
        reply = server.get("/", f"Accept: {accept}")
        assert reply.body == Path("net/api/page/chat.html").read_bytes()
        assert reply.headers["Vary"] == "Accept"
    for name in ["chat.css", "chat.js", "icon.svg"]:
        assert server.get(f"/page/{name}").body == Path("net/api/page", name).read_bytes()
    server.get("/page/../page_routes.c").error(404)


def downloads_a_receipt_that_verifies(page, server):
    folder = lib.TEMP / "downloads"
    visit(page, server.url)
    page.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
    ask(page, "hash")
    page.go(server.url)
    page.click(".receipt")
    (path,) = serving.until(lambda: list(folder.glob("receipt-*.json")))
    assert "verified: 1 answer" in lib.engine("verify", path, "-m", MODEL).stdout
    check_quiet(page, server.url)


def holds_a_chat_by_keyboard_alone(page, server):
    visit(page, server.url)
    page.screenshot("empty")
    serving.until(lambda: page.focused() == "message")
    page.press("Enter")
    page.type("Hi")
    page.press("Enter", browser.SHIFT)
    page.type("there")
    page.press("Enter")
    page.wait_for(DONE)
    assert page.each(".user, .text") == ["Hi\nthere", GREETING]

    ask(page, "Again")
    request = last_request(page)
    assert [m["content"] for m in request["messages"]] == ["Hi\nthere", GREETING, "Again"]
    whole = server.post(serving.CHAT, messages=request["messages"]).json()
    facts = rf"{MODEL.stem} · 5 tokens · [\d.]+ tokens/s · seed 0\s*Download receipt\ndigest (\w+)"
    assert re.fullmatch(facts, page.each(".facts")[1])[1] == whole["choices"][0]["digest"]

    shown = page.each("article")
    page.go(server.url)
    assert page.each("article") == shown
    for _ in range(4):
        if page.focused() != "new-chat":
            page.press("Tab", browser.SHIFT)
    page.press("Enter")
    assert not page.each("article") and page.each("#welcome") and page.focused() == "message"
    check_quiet(page, server.url)


def sends_its_settings(page, server):
    visit(page, server.url)
    page.click("#toggle-settings")
    for field, text in [("system", "Be brief."), ("temperature", "0"), ("seed", "42")]:
        page.click(f"#{field}")
        page.type(text)
    ask(page, "Hi")
    request = last_request(page)
    assert request["messages"][0] == {"role": "system", "content": "Be brief."}
    assert (request["temperature"], request["seed"]) == (0, 42)
    assert "seed 42" in page.each(".facts")[0]
    page.screenshot("settings")

    page.click("#seed")
    page.type(".5")
    page.click("#message")
    page.type("Refused")
    page.press("Enter")
    assert page.focused() == "seed" and page.each(".user") == ["Hi"]


def folds_reasoning_and_fits_a_phone(page, server):
    visit(page, server.url)
    ask(page, "Hi")
    ask(page, "How do I hash a file in Python?")
    assert page.each("summary") == ["Reasoning"] and not page.each(".thought")
    page.click("summary")
    assert page.each(".thought")[0].startswith("They want")
    assert page.each("pre") == [CODE.strip()] and page.each("strong") == ["no extra package"]

    colours = set()
    for width, scheme in [(1000, "light"), (1000, "dark"), (320, "light"), (390, "dark")]:
        page.emulate(width, 760, scheme)
        page.screenshot(f"chat-{width}-{scheme}")
        colours.update(page.each("body", "getComputedStyle(e).backgroundColor"))
        assert max(page.each("html, header, main, footer", "e.scrollWidth")) <= width
    assert len(colours) == 2
    check_quiet(page, server.url)


def keeps_model_text_as_text(page, server):
    visit(page, server.url)
    ask(page, "markup " + HOSTILE[1])
    page.click("summary")
    page.screenshot("markup")
    for _ in range(2):
        assert page.each(".text")[0].startswith("".join(HOSTILE[:3]))
        assert page.each("strong, code, pre") == [
            "<b onclick=x>",
            "<svg onload=window.owned=4>",
            "</pre><iframe src=x>",
        ]
        tags = page.value("[...document.querySelectorAll('#chat *')].map(e => e.localName)")
        assert page.each("#chat button") == ["Download receipt"]
        assert set(tags) - {"button"} <= set(
            ["article", "div", "details", "summary", "p", "span", "strong", "code", "pre"]
        )
        assert page.value("window.owned") is None
        page.go(server.url)  # and again, as restored from storage
    check_quiet(page, server.url)


def has_a_policy_that_would_stop_a_slip(page, server):
    visit(page, server.url)
    assert "TrustedHTML" in page.value("try { chat.innerHTML = '<b>' } catch (e) { e.message }")
    with serving.serve(lib.ENGINE) as other:
        attempt = f"fetch('{other.url}', {{mode: 'no-cors'}}).then(() => 'sent', () => 'refused')"
        assert page.value(attempt) == "refused"
        assert "GET" not in other.log()


def streams_and_stops(page, server):
    with holding_proxy(server) as (url, held):
        visit(page, url)
        for stop, said in [
            (lambda: page.press("Escape"), "Stopped"),
            (lambda: page.click("#stop"), "Stopped"),
            (lambda: held[0].shutdown(socket.SHUT_RDWR), "Cut off by an error"),
            (lambda: page.click("#new-chat"), None),
        ]:
            page.type("count")
            page.press("Enter")
            serving.until(lambda: held and page.each('[aria-busy="true"] .text') == ["One, two"])
            assert page.each("#send, #stop") == ["Stop"]
            page.screenshot("streaming")
            stop()
            serving.until(lambda: not held and page.each("#send"))
            assert page.each(".facts")[-1:] == ([said] if said else [])
            assert page.focused() == "message"


def shows_a_refusal_and_gives_the_question_back(page, server):
    visit(page, server.url)
    page.click("#message")
    page.type(question := "word " * scripted.CONTEXT + "end")
    page.press("Enter")
    assert "context" in page.wait_for("#notice")[0]
    assert page.each("#message", "e.value") == [question] and not page.each("article")
    page.screenshot("error")


def asks_for_the_key(page, _):
    keys = lib.TEMP / "keys"
    keys.write_text("right-key-0123456789\n")
    with serving.serve(lib.ENGINE, "--api-key-file", keys, model=MODEL) as server:
        page.open(server.url)
        for key, said in [("wrong", "needs an API key"), (" right-key-0123456789 ", "refused")]:
            page.wait_for("#key")
            assert said in page.each("#notice")[0] and page.focused() == "key"
            assert not page.each("#message")
            page.screenshot("key")
            page.type(key)
            page.press("Enter")
        serving.until(lambda: page.focused() == "message")
        ask(page, "Hi")
        assert page.each(".text") == [GREETING] and not page.each("#key, #notice")


def picks_a_model(page, _):
    folder = lib.TEMP / "models"
    folder.mkdir()
    shutil.copy(MODEL, folder / "first.gguf")
    shutil.copy(scripted.model("llama", {"": ["I am the other."]}), folder / "second.gguf")
    with serving.serve(lib.ENGINE, models=folder) as server:
        visit(page, server.url)
        assert page.each("#model", "[...e.options].map(o => o.value)") == [["first", "second"]]
        page.value("model.value = 'second'")
        ask(page, "Hi")
        assert page.each(".text") == ["I am the other."]


with serving.serve(lib.ENGINE, model=MODEL) as running, browser.start() as chromium:
    for body in [
        is_only_for_browsers,
        holds_a_chat_by_keyboard_alone,
        downloads_a_receipt_that_verifies,
        sends_its_settings,
        folds_reasoning_and_fits_a_phone,
        keeps_model_text_as_text,
        has_a_policy_that_would_stop_a_slip,
        streams_and_stops,
        shows_a_refusal_and_gives_the_question_back,
        asks_for_the_key,
        picks_a_model,
    ]:
        lib.run_test(f"page_{body.__name__}", body, chromium, running)
