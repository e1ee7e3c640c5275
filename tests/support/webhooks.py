"""A real HTTP server on loopback, which gives the replies that it is told to."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

SECRET = "T000/B000/s3cr3t-t0k3n"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook, raw = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        code, headers = hook.replies.pop(0) if hook.replies else (200, {})
        body = json.loads(raw or "null")
        hook.requests.append(
            SimpleNamespace(path=self.path, headers=self.headers, body=body, at=time.time(), code=code)
        )
        if code is None:
            hook.closing.wait(30)
            return
        self.send_response(code, f"about {self.path}")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.path.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def webhook_server(context=None):
    """A reply is a code, or None for silence, and its headers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hook:
        hook.socket = context.wrap_socket(hook.socket, server_side=True) if context else hook.socket
        hook.requests, hook.replies, hook.closing = [], [], threading.Event()
        hook.url = f"http{'s' * bool(context)}://127.0.0.1:{hook.server_port}/{SECRET}"
        threading.Thread(target=hook.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hook
        finally:
            hook.closing.set()
            hook.shutdown()
