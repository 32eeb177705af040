"""Runs in fakesnow's environment: its server, which is taught to cancel a session's queries."""

import gzip
import json
import re
import sys
from collections import defaultdict
from importlib import import_module

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

# The package has a function of the same name.
server = import_module("fakesnow.server")

CANCELLED = {
    "success": False,
    "code": "000604",
    "message": "SQL execution canceled",
    "data": {"errorCode": "000604", "sqlState": "57014"},
}
# A session's id is its place in this list.
tokens = []
# By session: the text of each statement that is running.
running = defaultdict(list)
loader = server.shared_fs.connect("FAIRSQL", "PUBLIC")


def one_text(value):
    column = {"name": "VALUE", "type": "text", "nullable": False, "length": 99}
    column |= {"precision": None, "scale": None, "byteLength": 99}
    data = {"rowtype": [column], "rowset": [[str(value)]], "total": 1, "queryResultFormat": "json"}
    return JSONResponse({"success": True, "data": data})


def interrupt(token):
    if running[token]:
        server.sessions[token]._duck_conn.interrupt()


async def login(request):
    response = await server.login_request(request)
    tokens.append(json.loads(response.body)["data"]["token"])
    return response


async def query(request):
    token, body = server.to_token(request), await request.body()
    if request.headers.get("Content-Encoding") == "gzip":
        body = gzip.decompress(body)
    sql = json.loads(body)["sqlText"]
    if token in server.sessions and sql == "SELECT CURRENT_SESSION()":
        return one_text(tokens.index(token))
    cancel = re.fullmatch(r"SELECT SYSTEM\$CANCEL_ALL_QUERIES\((\d+)\)", sql)
    if token in server.sessions and cancel:
        interrupt(tokens[int(cancel[1])])
        return one_text("cancelled")
    running[token].append(sql)
    try:
        response = await server.query_request(request)
    finally:
        running[token].remove(sql)
    # fakesnow takes an interruption for a fault of its own, which the driver would retry.
    return JSONResponse(CANCELLED) if response.status_code == 500 else response


async def abort(request):
    interrupt(server.to_token(request))
    return JSONResponse({"success": True})


async def execute(request):
    loader.cursor().execute((await request.body()).decode())
    return JSONResponse({})


async def counts(_request):
    audits = sum(": audit */" in sql for statements in running.values() for sql in statements)
    return JSONResponse({"running": audits, "logins": len(tokens)})


ENDPOINTS = {
    "/session/v1/login-request": login,
    "/queries/v1/query-request": query,
    "/queries/v1/abort-request": abort,
    "/telemetry/send": lambda _: JSONResponse({"success": True}),
    "/stand-in/execute": execute,
    "/stand-in/counts": counts,
}

if __name__ == "__main__":
    routes = [Route(path, endpoint, methods=["POST"]) for path, endpoint in ENDPOINTS.items()]
    uvicorn.run(Starlette(routes=routes + server.routes), host=sys.argv[1], port=int(sys.argv[2]))
