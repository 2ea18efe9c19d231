"""Serves a folder on the loopback address, and drives headless Chromium through its DevTools pipe."""

import base64
import contextlib
import functools
import http.server
import json
import pathlib
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, Any

# Chromium takes the pipe as descriptors 3 and 4. Its sandbox does not start as root, and it may resolve no other host.
CHROMIUM = """exec timeout 300 chromium --headless --no-sandbox --disable-gpu --remote-debugging-pipe \
    --disable-background-networking --disable-component-update --no-proxy-server --user-data-dir="$0" \
    --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' 3<&0 4>&1 >"$0/log" 2>&1"""


class Page:
    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self.commands, self.replies = commands, replies
        self.events: list[Any] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log":
            self.call(f"{domain}.enable")

    def receive(self) -> Any:
        message = bytearray()
        while (byte := self.replies.read(1)) != b"\0":
            if not byte:
                raise EOFError("Chromium ended, or did not start")
            message += byte
        return json.loads(message)

    def call(self, method: str, **params: Any) -> Any:
        self.commands.write(json.dumps({"id": 1, "method": method, "params": params, **self.session}).encode() + b"\0")
        self.commands.flush()
        while "id" not in (message := self.receive()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, script: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def screenshot(self, path: pathlib.Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextlib.contextmanager
def visit(folder: pathlib.Path) -> Iterator[Page]:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=str(folder)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with (
        tempfile.TemporaryDirectory() as profile,
        subprocess.Popen(["sh", "-c", CHROMIUM, profile], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chromium,
    ):
        assert chromium.stdin and chromium.stdout
        page = Page(chromium.stdin, chromium.stdout)
        page.call("Page.navigate", url=f"http://127.0.0.1:{server.server_port}/")
        while not any(event["method"] == "Page.loadEventFired" for event in page.events):
            page.events.append(page.receive())
        yield page
        chromium.communicate()  # it ends when its pipe is closed
