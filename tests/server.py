"""A scripted model server on loopback. Like a strict provider, it refuses a history that is not legal."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Refusal:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Stream:
    """Items are sent in order: text, a whole chunk, raw bytes, a pause in seconds, or an event to wait for."""

    items: list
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


def illegal(messages):
    open_calls, previous = set(), None
    for message in messages:
        role = message["role"]
        if role == "tool":
            if message["tool_call_id"] not in open_calls:
                return "a result without a call"
            open_calls.remove(message["tool_call_id"])
        elif open_calls:
            return "a call without a result"
        elif role == previous or (role == "system" and previous):
            return f"two {role} messages in a row"
        if not message.get("content") and not message.get("tool_calls"):
            return "an empty message"
        for call in message.get("tool_calls", []):
            json.loads(call["function"]["arguments"])
            open_calls.add(call["id"])
        previous = role
    return "the last word is not the user's" if open_calls or previous == "assistant" else None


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
        if self.path != "/v1/chat/completions":
            return self.reply(404, {"error": "not found"})
        server.requests.append(body)
        server.headers.append(self.headers)
        if problem := illegal(body["messages"]):
            server.violations.append(problem)
            return self.reply(400, {"error": {"message": problem}})
        step = server.script.pop(0) if server.script else server.otherwise
        step = step(body) if callable(step) else step
        if isinstance(step, Refusal):
            return self.reply(step.status, step.body, step.headers)
        self.stream(step if isinstance(step, Stream) else Stream([step]), body)

    def stream(self, stream, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        usage = {"prompt_tokens": self.server.count(body), "completion_tokens": 10}
        ending = [{"choices": [{"delta": {}, "finish_reason": stream.finish}]}, {"choices": [], "usage": usage}]
        for item in [*stream.items, *([*ending, b"data: [DONE]\n\n"] if stream.finish else [])]:
            if isinstance(item, float):
                time.sleep(item)
            elif isinstance(item, threading.Event):
                item.wait(60)
            else:
                item = delta(content=item) if isinstance(item, str) else item
                data = item if isinstance(item, bytes) else f"data: {json.dumps(item)}\n\n".encode()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.script, self.otherwise = [], answer()
        self.requests, self.headers, self.violations, self.fetched = [], [], [], []
        self.pages = {"/v1/models": {"data": [{"id": "scripted"}]}}
        self.count = lambda body: len(json.dumps([body["messages"], body.get("tools")], ensure_ascii=False)) * 2 // 7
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
