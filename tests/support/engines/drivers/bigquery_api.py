"""As much of BigQuery's REST API as an audit uses, over DuckDB.

A job's timeout is recorded and not enforced, so that only a cancel ends a job early.
"""

import json
import re
import threading
from contextlib import suppress
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import duckdb
import sqlglot

from tests.support.engines.servers import LOOPBACK

PROJECT, DATASET = "acme", "ml"
# A job in a single region is found only by a request that names it.
LOCATION = "europe-west2"
BYTES_BILLED = 10_485_760
TYPES = {"VARCHAR": "STRING", "DOUBLE": "FLOAT", "DECIMAL": "NUMERIC", "TIMESTAMP": "DATETIME"}
TYPES |= {"TIMESTAMP WITH TIME ZONE": "TIMESTAMP", "DATE": "DATE", "BOOLEAN": "BOOLEAN"}
TYPES |= dict.fromkeys(["INTEGER", "BIGINT", "HUGEINT"], "INTEGER")


def _cell(value):
    if isinstance(value, date):
        return value.isoformat()
    return None if value is None else str(value)


class Refusal(Exception):
    def __init__(self, status, reason, message):
        self.status, self.detail = status, {"reason": reason, "message": message}


class Job(threading.Thread):
    def __init__(self, request, cursor):
        super().__init__(daemon=True)
        self.configuration, self.cursor = request["configuration"], cursor
        self.reference = request["jobReference"] | {"location": LOCATION}
        self.sql = self.configuration["query"]["query"]
        self.ended, self.refusal, self.results = threading.Event(), None, {}

    def run(self):
        try:
            self.results = self._results()
        except Refusal as refusal:
            self.refusal = refusal
        except duckdb.InterruptException:
            self.refusal = Refusal(499, "stopped", "Job execution was cancelled")
        except (duckdb.Error, sqlglot.ParseError) as error:
            self.refusal = Refusal(400, "invalidQuery", str(error))
            if absent := re.search(r"Table with name (\S+) does not exist", str(error)):
                message = f"Not found: Table {PROJECT}:{DATASET}.{absent[1]} was not found"
                self.refusal = Refusal(404, "notFound", f"{message} in location {LOCATION}")
        finally:
            self.ended.set()

    def _results(self):
        options = self.configuration["query"]
        limit = int(options.get("maximumBytesBilled", BYTES_BILLED))
        if limit < BYTES_BILLED and ": audit */" in self.sql:
            message = f"Query exceeded limit for bytes billed: {limit}. {BYTES_BILLED} or higher"
            raise Refusal(400, "bytesBilledLimitExceeded", f"{message} required.")
        self.cursor.execute(f"USE {PROJECT}" + f".{DATASET}" * ("defaultDataset" in options))
        self.cursor.execute("CREATE TEMP MACRO normalize(x) AS NFC_NORMALIZE(x)")
        rows = self.cursor.execute(sqlglot.transpile(self.sql, "bigquery", "duckdb")[0]).fetchall()
        fields = [
            {"name": name, "type": TYPES[str(kind).partition("(")[0]]}
            for name, kind, *_ in self.cursor.description
        ]
        cells = [{"f": [{"v": _cell(v)} for v in row]} for row in rows]
        return {"schema": {"fields": fields}, "rows": cells, "totalRows": str(len(rows))}

    def resource(self):
        status = {"state": "DONE" if self.ended.is_set() else "RUNNING"}
        if self.refusal:
            status |= {"errorResult": self.refusal.detail, "errors": [self.refusal.detail]}
        return {
            "jobReference": self.reference,
            "configuration": self.configuration,
            "status": status,
        }


class Api(ThreadingHTTPServer):
    def __init__(self, database):
        super().__init__((LOOPBACK, 0), Handler)
        self.database, self.jobs = database, {}
        # While this is clear, a new job runs and its submitter has no answer yet.
        self.answers_submissions = threading.Event()
        self.answers_submissions.set()

    def answer(self, path, options, body):
        match path.removeprefix(f"/bigquery/v2/projects/{PROJECT}").split("/")[1:]:
            case ["token"]:
                return {"access_token": "dummy", "expires_in": 3600}
            case ["jobs"]:
                job = Job(json.loads(body), self.database.cursor())
                self.jobs[job.reference["jobId"]] = job
                job.start()
                if ": audit */" in job.sql:
                    self.answers_submissions.wait()
                return job.resource()
            case ["jobs", name]:
                return self._job(name, options).resource()
            case ["jobs", name, "cancel"]:
                job = self._job(name, options)
                while not job.ended.wait(0.01):
                    job.cursor.interrupt()
                return {"job": job.resource()}
            case ["queries", name]:
                job = self._job(name, options)
                is_complete = job.ended.wait(0.5)
                if job.refusal:
                    raise job.refusal
                return {"jobReference": job.reference, "jobComplete": is_complete} | job.results
            case ["datasets"]:
                reference = {"projectId": PROJECT, "datasetId": DATASET}
                return {"datasets": [{"datasetReference": reference}]}
            case ["datasets", _, "tables"]:
                names = self.database.cursor().sql("SELECT table_name FROM duckdb_tables()")
                place = {"projectId": PROJECT, "datasetId": DATASET}
                tables = [place | {"tableId": name} for (name,) in names.fetchall()]
                return {"tables": [{"type": "TABLE", "tableReference": t} for t in tables]}
        raise Refusal(400, "invalid", f"the stand-in has no {path}")

    def _job(self, name, options):
        if options.get("location") != LOCATION:
            raise Refusal(404, "notFound", f"Not found: Job {PROJECT}:{name}")
        return self.jobs[name]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, answer = 200, self.server.answer(url.path, dict(parse_qsl(url.query)), body)
        except Refusal as refusal:
            status = refusal.status
            answer = {"error": {"code": status, "errors": [refusal.detail], **refusal.detail}}
        # A client that was interrupted is no longer there.
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass
