"""The test's own S3 server, seen without dal or through a proxy that misbehaves."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scripts.faulting import stores


def key_of(url):
    return url.split(f"/{stores.BUCKET}/", 1)[1]


def contents(endpoint, url):
    store = stores.client(endpoint)
    keys = [item["path"] for item in store.list(key_of(url)).collect()]
    return {key: bytes(store.get(key).bytes()) for key in keys}


class Request(BaseHTTPRequestHandler):
    def forward(self):
        with closing(HTTPConnection(self.server.target, timeout=10)) as server:
            server.request(self.command, self.path, self.body, self.headers)
            answer = server.getresponse()
            return answer.status, answer.read(), answer.getheaders()

    @property
    def is_commit(self):
        return self.command == "PUT" and "/manifests/0" in self.path

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if answer := self.server.meddle(self):
            status, body, headers = answer
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer


@contextmanager
def proxy(endpoint, meddle):
    """`meddle(request)` gives the status, body and headers of the answer, or None to hang up."""
    with ThreadingHTTPServer((stores.LOOPBACK, 0), Request, bind_and_activate=False) as server:
        server.request_queue_size = 128
        server.server_bind()
        server.server_activate()
        server.target, server.meddle = endpoint.removeprefix("http://"), meddle
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://{stores.LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
