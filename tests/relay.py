"""A proxy on loopback in front of a test's own server, to watch requests or answer in its place."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # S3's client waits for "100 Continue"

    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # One at a time, so that what a rule looks up still holds when the request goes through.
        with self.server.turn:
            if answer := self.server.rule(self):
                status, body = answer[0], answer[1].encode()
                headers = [("Content-Length", len(body))]
            else:
                status, headers, body = self.forward()
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("connection", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def forward(self):
        with closing(HTTPConnection(self.server.target)) as upstream:
            del self.headers["Expect"]
            upstream.request(self.command, self.path, self.body or None, dict(self.headers))
            response = upstream.getresponse()
            return response.status, response.getheaders(), response.read()

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = relay


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def relay(url, rule=lambda request: None):
    """`rule` gives a status and a body, or None to pass the request on. It can be replaced."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        target = urlsplit(url)
        server.target, server.rule, server.turn = target.netloc, rule, threading.Lock()
        server.url = f"http://127.0.0.1:{server.server_port}{target.path}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
