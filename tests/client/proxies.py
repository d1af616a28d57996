"""Proxies before the test server that record calls and add faults, TLS and a base path."""

import gzip
import json
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import requests
from tensorflow_serving.apis import predict_pb2

HTTP_STATUS = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "NOT_FOUND": 404,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}


@dataclass
class Call:
    path: str
    headers: dict
    peer: str
    sentences: list  # of a call to `translate`


@dataclass
class Proxy:
    url: str = ""
    calls: list = field(default_factory=list)
    fault: Callable = lambda call: None  # gives (code, message) to fail the call

    def admit(self, call):
        self.calls.append(call)
        return self.fault(call)


@contextmanager
def rest_proxy(server, base_path="", tls=None):
    proxy = Proxy()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if self.headers.get("content-encoding") == "gzip":
                body = gzip.decompress(body)
            sentences = json.loads(body)["inputs"].get("sentence", []) if body else []
            headers = {name.lower(): value for name, value in self.headers.items()}
            if fault := proxy.admit(Call(self.path, headers, str(self.client_address), sentences)):
                status, content = HTTP_STATUS[fault[0]], json.dumps({"error": fault[1]}).encode()
            else:
                url = server.rest_url + self.path.removeprefix(base_path)
                reply = requests.request(self.command, url, data=body, timeout=30)
                status, content = reply.status_code, reply.content
            self.send_response(status)
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls.ca_file)
            context.load_cert_chain(tls.server_file)
            context.verify_mode = ssl.CERT_REQUIRED
            listener.socket = context.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        proxy.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.server_port}{base_path}"
        try:
            yield proxy
        finally:
            listener.shutdown()


@contextmanager
def grpc_proxy(server, base_path="", tls=None):
    proxy = Proxy()
    upstream = grpc.insecure_channel(server.grpc_url.removeprefix("grpc://"))

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            def forward(body, context):
                request = predict_pb2.PredictRequest.FromString(
                    body if details.method.endswith("Predict") else b""
                )
                sentences = [raw.decode() for raw in request.inputs["sentence"].string_val]
                call = Call(details.method, dict(details.invocation_metadata), context.peer(), sentences)
                if fault := proxy.admit(call):
                    context.abort(grpc.StatusCode[fault[0]], fault[1])
                return upstream.unary_unary(details.method.removeprefix(base_path))(body, timeout=30)

            return grpc.unary_unary_rpc_method_handler(forward)

    listener = grpc.server(ThreadPoolExecutor(8), [Handler()])
    if tls:
        both = tls.server_file.read_bytes()
        credentials = grpc.ssl_server_credentials([(both, both)], tls.ca_file.read_bytes(), True)
        port = listener.add_secure_port("127.0.0.1:0", credentials)
    else:
        port = listener.add_insecure_port("127.0.0.1:0")
    listener.start()
    proxy.url = f"{'grpcs' if tls else 'grpc'}://127.0.0.1:{port}{base_path}"
    try:
        yield proxy
    finally:
        listener.stop(0).wait()
        upstream.close()
