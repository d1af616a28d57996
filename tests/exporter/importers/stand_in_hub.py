"""A stand-in for the Hugging Face Hub that serves folders, as its file API does."""

import hashlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Files)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits = {}  # by (model, revision): the commit and its folder
        self.failure = None  # the status of every answer, while it is down
        self.requests = 0

    def push(self, model, folder, revision="main"):
        commit = hashlib.sha1(str(folder).encode()).hexdigest()
        self.commits |= dict.fromkeys([(model, revision), (model, commit)], (commit, folder))
        return commit


class _Files(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        model, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        commit, folder = self.server.commits.get((model, revision), (None, None))
        if self.server.failure:
            return self._answer(self.server.failure, {})
        if not commit:
            return self._answer(404, {"X-Error-Code": "RevisionNotFound"})
        if not (folder / name).is_file():
            return self._answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        body = (folder / name).read_bytes()
        return self._answer(200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()}, body)

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def _answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass
