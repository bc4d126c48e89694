"""An editor that speaks the Agent Client Protocol to `agent-cli acp`, and sees the JSON as it is sent."""

import asyncio
import itertools
import json
import socket
import subprocess
import threading
from pathlib import Path

from user import PROGRAM, eventually

from agent_cli.frontends.acp.lines import JsonLines
from agent_cli.frontends.acp.server import serve
from agent_cli.frontends.arguments import parse


class InThread:
    """Stands in for the process, where that would only be slower."""

    def __init__(self, arguments):
        self._ours, theirs = socket.socketpair()
        self.stdin, self.stdout = (self._ours.makefile(mode, encoding="utf-8") for mode in "wr")
        lines = JsonLines(*(theirs.makefile(mode, encoding="utf-8") for mode in "rw"))
        self._thread = threading.Thread(target=asyncio.run, args=[serve(parse(arguments), lines)], daemon=True)
        self._thread.start()

    def wait(self, seconds):
        self._ours.shutdown(socket.SHUT_WR)
        self._thread.join(seconds)
        return int(self._thread.is_alive())

    def kill(self):
        self._ours.close()


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]
        assert isinstance(error["data"], dict)  # null freezes CodeCompanion


class Editor:
    """`buffers` holds what it shows for a file, by name. Like Zed, it saves a buffer that the agent writes."""

    def __init__(self, user, *options, model=True, abilities=None, process=False):
        self.updates, self.questions, self.written, self.buffers = [], [], [], {}
        self.choose, self.on_save = lambda: "yes", lambda text: text
        self._user, self._ids, self._answers, self._lock = user, itertools.count(), {}, threading.Lock()
        arguments = [*(user.options[2:] if model else []), "acp", *options]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self._process = subprocess.Popen([*PROGRAM, *arguments], **pipes) if process else InThread(arguments)
        threading.Thread(target=self._listen, daemon=True).start()
        abilities = {"fs": {"readTextFile": True, "writeTextFile": True}} if abilities is None else abilities
        self.agent = self.request("initialize", protocolVersion=1, clientCapabilities=abilities)

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self._process.stdin.close()
        try:
            assert self._process.wait(30) == 0
        finally:
            self._process.kill()

    def send(self, **message):
        with self._lock:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=self._process.stdin, flush=True)

    def _listen(self):
        for message in map(json.loads, self._process.stdout):
            if "method" not in message:
                self._answers[message["id"]] = message
            elif message["method"] == "session/update":
                self.updates.append(message["params"]["update"])
            elif "id" in message:
                self.send(id=message["id"], result=self._serve(message["method"], message["params"]))

    def _serve(self, method, params):
        if method == "session/request_permission":
            self.questions.append(params["toolCall"])
            return {"outcome": {"outcome": "selected", "optionId": self.choose()}}
        path = Path(params["path"])
        if method == "fs/read_text_file":
            return {"content": self.buffers.get(path.name) or path.read_text("utf-8", "replace")}
        self.written.append(path)
        self.buffers.pop(path.name, None)
        path.write_bytes(self.on_save(params["content"]).encode())
        return {}

    def begin(self, method, **params):
        self.send(id=(number := next(self._ids)), method=method, params=params)
        return number

    def wait(self, number):
        answer = eventually(lambda: self._answers.get(number))
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["result"]

    def request(self, method, **params):
        return self.wait(self.begin(method, **params))

    def open(self, session=None, cwd=None, servers=()):
        place = {"cwd": str(cwd or self._user.ws), "mcpServers": list(servers)}
        opened = (
            self.request("session/load", sessionId=session, **place)
            if session
            else self.request("session/new", **place)
        )
        self.session = session or opened["sessionId"]
        return opened

    def set(self, option, value):
        return self.request("session/set_config_option", sessionId=self.session, configId=option, value=value)

    def prompt(self, text, *replies, blocks=()):
        """One request. Its updates are left in `updates`."""
        self._user.server.will(*replies)
        self.updates.clear()
        return self.request("session/prompt", sessionId=self.session, prompt=[{"type": "text", "text": text}, *blocks])

    def all(self, kind):
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.all(kind))
