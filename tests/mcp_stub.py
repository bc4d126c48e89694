"""An MCP server on stdio that can misbehave: `mcp_stub.py [NUMBER_OF_EXTRA_TOOLS | silent]`."""

import base64
import json
import sys

NESTED = {"type": "object", "properties": {"item": {"type": "object", "properties": {"tags": {"type": "array"}}}}}
PICTURE = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()


def result(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "stub", "version": "1"},
        }
    if method == "tools/list":
        names = ["echo", "fail", "picture", "hang", "die", *(f"get_record_{n}" for n in range(int(option or 0)))]
        start = int(params.get("cursor") or 0)
        page = [
            {"name": name, "description": f"The tool {name}.", "inputSchema": NESTED}
            for name in names[start : start + 3]
        ]
        return {"tools": page} | ({"nextCursor": str(start + 3)} if start + 3 < len(names) else {})
    if params["name"] == "die":
        sys.exit(1)
    return {
        "fail": {"content": [{"type": "text", "text": "it broke"}], "isError": True},
        "picture": {"content": [{"type": "image", "data": PICTURE, "mimeType": "image/png"}]},
    }.get(params["name"], {"content": [], "structuredContent": params.get("arguments", {})})


option = "".join(sys.argv[1:])
print("noise on stdout", flush=True)
print("noise on stderr", file=sys.stderr)
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params") or {}
    if "id" in request and option != "silent" and params.get("name") != "hang":
        known = request["method"] in ("initialize", "tools/list", "tools/call")
        reply = (
            {"result": result(request["method"], params)}
            if known
            else {"error": {"code": -32601, "message": "unknown"}}
        )
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
