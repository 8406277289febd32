"""A loopback HTTP server that serves files from memory, and misbehaves on request."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Server:
    def __init__(self, tls=None):
        self.files = {}
        """Path to bytes, or to (bytes, content type)."""
        self.tricks = {}
        """Path to functions of the handler, each of which answers one request in place of the file."""
        self.requests = []
        self.deleted = []
        self.login = None
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self._http.handle_error = lambda *_: None
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        owner, path = self.server.owner, unquote(urlsplit(self.path).path)
        owner.requests.append((path, dict(self.headers)))
        if owner.login and self.headers["Authorization"] != "Basic " + base64.b64encode(owner.login).decode():
            self.reply(401, WWW_Authenticate='Basic realm="test"')
        elif owner.tricks.get(path):
            owner.tricks[path].pop(0)(self)
        elif path not in owner.files:
            self.reply(404)
        else:
            self._serve(owner.files[path])

    do_HEAD = do_GET

    def do_DELETE(self):
        self.server.owner.deleted.append(urlsplit(self.path).path)
        self.reply(204)

    def _serve(self, file):
        body, kind = file if isinstance(file, tuple) else (file, "application/octet-stream")
        wish = self.headers.get("Range", "")
        if not wish.endswith("-"):
            self.reply(200, body, Content_Type=kind)
        elif (start := int(wish[6:-1])) >= len(body):
            self.reply(416)
        else:
            self.reply(206, body[start:], Content_Range=f"bytes {start}-{len(body) - 1}/{len(body)}")
