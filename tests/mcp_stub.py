"""An MCP server on stdio that can misbehave: `mcp_stub.py [NUMBER_OF_EXTRA_TOOLS | silent | TOOL_NAME...]`."""

import base64
import json
import os
import sys

NESTED = {"type": "object", "properties": {"item": {"type": "object", "properties": {"tags": {"type": "array"}}}}}
PICTURE = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(90))).decode()
IMAGE = {"type": "image", "data": PICTURE, "mimeType": "image/png"}
PROMPTS = [
    {"name": "greet", "description": "Say hello", "arguments": [{"name": "who", "required": True}, {"name": "how"}]},
    {"name": "logo"},
]
RESOURCES = {"note://today/a.md": {"text": "Buy milk."}, "note://logo": {"blob": PICTURE, "mimeType": "image/png"}}

options = sys.argv[1:]
extra = [f"get_record_{n}" for n in range(int(options[0]))] if "".join(options).isdecimal() else options
tools = ["echo", "fail", "picture", "hang", "die", "relist", "about", *extra]
heard = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"type": "text", "text": value}


def call(name, arguments):
    if name == "die":
        with open("deaths", "a") as file:
            file.write("x")
        sys.exit("out of luck")
    if name == "relist":
        tools[:] = ["relist", *arguments["item"]["tags"]]
        send(method="notifications/tools/list_changed")
    if name == "about":
        send(id="roots", method="roots/list")
        roots = [root["uri"] for root in json.loads(input())["result"]["roots"]]
        variables = {name: os.environ.get(name) for name in arguments.get("item", {}).get("tags", [])}
        facts = {"pid": os.getpid(), "roots": roots, "env": variables, "args": options, "heard": heard}
        return {"content": [text(json.dumps(facts))]}
    if name == "fail":
        return {"content": [text("it broke")], "isError": True}
    if name == "picture":
        repeated = [text(json.dumps(IMAGE))] if arguments else []
        return {"content": [IMAGE, *repeated], "structuredContent": {"content": [IMAGE]}}
    return {"content": [text(f"This is {name}.")]} if name in extra else {"content": [], "structuredContent": arguments}


def result(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {"listChanged": True}, "prompts": {}, "resources": {}},
            "serverInfo": {"name": "stub", "version": "1"},
        }
    if method == "tools/list":
        start = int(params.get("cursor") or 0)
        page = [{"name": name, "description": f"The tool {name}.", "inputSchema": NESTED} for name in tools[start:][:3]]
        return {"tools": page} | ({"nextCursor": str(start + 3)} if start + 3 < len(tools) else {})
    if method == "prompts/get":
        content = IMAGE if params["name"] == "logo" else text(f"Greet with {json.dumps(params['arguments'])}")
        return {"messages": [{"role": "user", "content": content}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], **RESOURCES[params["uri"]]}]}
    if method == "tools/call":
        return call(params["name"], params.get("arguments", {}))
    resources = [{"uri": uri, "name": uri} for uri in RESOURCES]
    return {"prompts/list": {"prompts": PROMPTS}, "resources/list": {"resources": resources}}[method]


print("noise on stdout", flush=True)
print("noise on stderr", file=sys.stderr)
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params") or {}
    heard.append(request.get("method"))
    if "id" in request and options != ["silent"] and params.get("name") != "hang":
        try:
            send(id=request["id"], result=result(request["method"], params))
        except KeyError as unknown:
            send(id=request["id"], error={"code": -32601, "message": f"unknown: {unknown}"})
