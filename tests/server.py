"""A scripted model server on loopback. Like a strict provider, it refuses a request that is not legal on its wire."""

import contextlib
import json
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from wires import WIRES


@dataclass
class Refusal:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Stream:
    """Items are sent in order: text, a chat chunk, raw bytes, a pause in seconds, or an event to wait for."""

    items: Iterable
    finish: str | None = "stop"


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}]}


def native(*calls, **fields):
    deltas = [
        {"index": index, "id": f"call{index}", "function": {"name": name, "arguments": arguments}}
        for index, (name, arguments) in enumerate(calls)
    ]
    return Stream([delta(tool_calls=deltas, **fields)], "tool_calls")


def action(tool, /, **arguments):
    return f"<action>{tool}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})</action>"


def answer(text="Done."):
    return f"<final_answer>{text}</final_answer>"


def stalls(text=""):
    return Stream([text, threading.Event()])


def count_tokens(body):
    parts = [body[name] for name in ("tools", "system", "instructions", "messages", "input") if name in body]
    return len(json.dumps(parts, ensure_ascii=False)) * 2 // 7


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def reply(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(data)} | (headers or {})
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.server.fetched.append(self.path)
        page = self.server.pages.get(self.path.partition("?")[0], Refusal(404, {"error": "not found"}))
        page = page if isinstance(page, Refusal) else Refusal(200, page)
        self.reply(page.status, page.body, page.headers)

    def do_POST(self):
        server, raw = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path in server.pages:
            return self.do_GET()
        body = json.loads(raw)
        if self.path == "/v1/embeddings":
            return self.reply(200, {"data": [{"embedding": server.embed(text)} for text in body["input"]]})
        wire = next((kind(body) for kind in WIRES.values() if kind.path == self.path.partition("?")[0]), None)
        if not wire:
            return self.reply(404, {"error": "not found"})
        server.requests.append(body)
        server.headers.append(self.headers)
        server.paths.append(self.path)
        if problem := wire.problem():
            server.violations.append(problem)
            return self.reply(400, {"error": {"message": problem}})
        step = server.script.pop(0) if server.script else server.otherwise
        step = step(body) if callable(step) else step
        if isinstance(step, Refusal):
            return self.reply(step.status, step.body, step.headers)
        self.stream(step if isinstance(step, Stream) else Stream([step]), wire)

    def stream(self, stream, wire):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.send(wire.begin(self.server.count(wire.body), self.server.cached(wire.body)))
        for item in stream.items:
            if isinstance(item, float):
                time.sleep(item)
            elif isinstance(item, threading.Event):
                item.wait(60)
            elif isinstance(item, bytes):
                self.send([item])
            else:
                self.send(wire.add(delta(content=item) if isinstance(item, str) else item))
        self.send(wire.end(stream.finish) if stream.finish else [])
        self.wfile.write(b"0\r\n\r\n")

    def send(self, events):
        for event in events:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = event if isinstance(event, bytes) else f"{name}data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.script, self.otherwise = [], answer()
        self.requests, self.headers, self.paths, self.violations, self.fetched = [], [], [], [], []
        self.pages = {"/v1/models": {"data": [{"id": "scripted"}]}}
        self.count, self.cached = count_tokens, lambda body: 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *steps):
        self.script += steps

    @property
    def told(self):
        """The last message of the last request."""
        return self.requests[-1]["messages"][-1]["content"]

    @property
    def everything(self):
        return json.dumps(self.requests, ensure_ascii=False)

    def stop(self):
        self.shutdown()
        self.server_close()
