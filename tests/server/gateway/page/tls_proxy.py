"""An HTTPS proxy that serves a gateway under a path. Like a plain nginx, it adds no header that says so."""

import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
import trustme

_PATH = "/t2x"


@dataclass
class TlsProxy:
    upstream: str | None  # a test changes it, as if the gateway had been restarted or were down
    ca_file: str
    url: str = ""
    thawed: threading.Event = field(default_factory=threading.Event)  # while it is clear, nothing is answered


@contextmanager
def tls_proxy(upstream):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            proxy.thawed.wait()
            status, passed_on, content = 502, {}, b"<h1>Bad Gateway</h1>"
            if proxy.upstream:
                assert self.path.startswith(f"{_PATH}/")
                url = proxy.upstream + self.path.removeprefix(_PATH)
                reply = requests.request(
                    self.command, url, data=body, headers=headers, allow_redirects=False, timeout=60
                )
                status, passed_on, content = reply.status_code, reply.headers, reply.content
            with suppress(OSError):  # the browser has given up
                self.send_response(status)
                for name in {"Content-Type", "Content-Security-Policy", "Location"} & set(passed_on):
                    self.send_header(name, passed_on[name])
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_HEAD = do_POST

        def log_message(self, *args):
            pass

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with authority.cert_pem.tempfile() as ca_file, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.socket = context.wrap_socket(
            listener.socket, server_side=True, do_handshake_on_connect=False
        )
        proxy = TlsProxy(upstream, ca_file, f"https://127.0.0.1:{listener.server_port}{_PATH}")
        proxy.thawed.set()
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.thawed.set()
            listener.shutdown()
