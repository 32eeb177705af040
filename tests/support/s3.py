"""moto's S3 on loopback, with settings that keep every client from looking anywhere else."""

import logging
import os
import threading
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.support.engines.servers import LOOPBACK

KEY, SECRET = "AKIADUMMYKEY", "dummy-s3cret"


def settings(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "NO_PROXY": LOOPBACK,
    }


@contextmanager
def only_reaching(endpoint):
    """Whatever settings of their own the person who runs this has are put aside."""
    from unittest import mock

    others = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "FSSPEC_"))}
    with mock.patch.dict(os.environ, others | settings(endpoint), clear=True):
        yield


class Server:
    """It counts the bytes that it sends, and can deny a request or leave it waiting."""

    def __init__(self):
        from moto.server import create_backend_app

        self._moto = create_backend_app("s3")
        self.reset()

    def reset(self):
        self.n_bytes, self.signatures = 0, set()
        self.denies = self.stalls = lambda request: False
        # The status and the error code with which every request is answered, if any.
        self.failure = None
        self.stalled, self.released = threading.Event(), threading.Event()

    def __call__(self, environ, start_response):
        from werkzeug import Request, Response

        request = Request(environ, populate_request=False)
        signature = request.headers.get("Authorization", "")
        self.signatures.add(signature)
        if self.stalls(request):
            self.stalled.set()
            self.released.wait(60)
        if self.failure:
            body = f"<Error><Code>{self.failure[1]}</Code><Message>Sorry</Message></Error>"
            return Response(body, self.failure[0])(environ, start_response)
        if self.denies(request):
            # As S3 does for a bad signature, the answer repeats the request's key.
            body = f"<Error><Code>AccessDenied</Code><Message>Denied</Message><K>{KEY}</K></Error>"
            return Response(body, 403)(environ, start_response)
        body = b"".join(self._moto(environ, start_response))
        self.n_bytes += len(body)
        return [body]

    def bucket(self):
        name = f"b{uuid.uuid4().hex}"
        self.client.create_bucket(Bucket=name)
        return f"s3://{name}"

    def upload(self, local, address):
        """A file, or all that is in a folder."""
        bucket, _, key = address.removeprefix("s3://").partition("/")
        for file in filter(Path.is_file, [Path(local), *Path(local).rglob("*")]):
            name = Path(key, file.relative_to(local)).as_posix()
            self.client.put_object(Bucket=bucket, Key=name, Body=file.read_bytes())
        return address


@contextmanager
def running():
    import boto3
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = Server()
    listener = make_server(LOOPBACK, 0, server, threaded=True)
    server.endpoint = f"http://{LOOPBACK}:{listener.port}"
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    try:
        with only_reaching(server.endpoint):
            server.client = boto3.Session().client("s3")
            yield server
    finally:
        listener.shutdown()
