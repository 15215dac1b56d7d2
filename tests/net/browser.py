"""Drives headless Chromium by its DevTools protocol, over a pipe. It can reach only loopback."""

import base64
import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import serving

import lib

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--disable-gpu",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}
SHIFT = 8


class Browser:
    """One tab at a time. `events` has what it has reported since it was opened."""

    def __init__(self, commands: int, replies: int) -> None:
        self.commands, self.replies = commands, replies
        self.unread = b""
        self.count = 0
        self.tab: dict[str, str] = {}
        self.events: list[Any] = []

    def _receive(self) -> Any:
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], serving.HANG_SECONDS)[0], "Chromium hangs"
            piece = os.read(self.replies, 1 << 20)
            assert piece, "Chromium ended"
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method: str, **params: object) -> Any:
        self.count += 1
        command = {"id": self.count, "method": method, "params": params} | self.tab
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self.count:
            self.events.append(message)
        assert "error" not in message, (method, message)
        return message["result"]

    def open(self, url: str) -> None:
        if self.tab:
            self.call("Page.close")
            self.tab = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.tab = self.call("Target.attachToTarget", flatten=True, **target)
        self.events = []
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.emulate(1000, 760, "light")
        self.go(url)

    def go(self, url: str) -> None:
        loads = len(self.reported("Page.loadEventFired"))
        self.call("Page.navigate", url=url)
        serving.until(
            lambda: (
                self.call("Browser.getVersion")
                and len(self.reported("Page.loadEventFired")) > loads
            )
        )

    def reported(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") == method]

    def emulate(self, width: int, height: int, scheme: str) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)

    def value(self, script: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply["result"].get("description")
        return reply["result"].get("value")

    def each(self, selector: str, expression: str = "e.innerText") -> list[Any]:
        """The expression for each match `e` that can be seen."""
        matches = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(
            self.value(f"{matches}.filter(e => e.checkVisibility()).map(e => {expression})")
        )

    def wait_for(self, selector: str) -> list[str]:
        return serving.until(lambda: self.each(selector))

    def focused(self) -> str:
        return str(self.value("document.activeElement.id || document.activeElement.localName"))

    def click(self, selector: str) -> None:
        place = "(e.scrollIntoView({block: 'nearest'}), e.getBoundingClientRect().toJSON())"
        box = self.each(selector, place)[-1]
        at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ["mousePressed", "mouseReleased"]:
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at)

    def type(self, text: str) -> None:
        self.call("Input.insertText", text=text)

    def press(self, key: str, modifiers: int = 0) -> None:
        event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key], "modifiers": modifiers}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def screenshot(self, name: str) -> None:
        """Saves NAME.png in the folder $SCREENSHOTS, if that is set."""
        if folder := os.environ.get("SCREENSHOTS"):
            picture = base64.b64decode(self.call("Page.captureScreenshot")["data"])
            Path(folder, f"{name}.png").write_bytes(picture)


@contextlib.contextmanager
def start() -> Iterator[Browser]:
    (its_input, commands), (replies, its_output) = os.pipe(), os.pipe()
    home = tempfile.mkdtemp(dir=lib.TEMP)
    flags = [*FLAGS, f"--user-data-dir={home}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # it does not start as root otherwise
    # It takes commands on descriptor 3, and replies on 4.
    process = subprocess.Popen(
        ["sh", "-c", 'exec "$@" 3<&0 4>&1 <&- >&2', "sh", lib.need_tool("chromium"), *flags],
        stdin=its_input,
        stdout=its_output,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"HOME": home},
        start_new_session=True,
    )
    os.close(its_input)
    os.close(its_output)
    try:
        yield Browser(commands, replies)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
