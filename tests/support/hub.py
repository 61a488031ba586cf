"""A stand-in for the Hugging Face hub's downloads, on loopback."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandIn(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Quiet(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, body=b"", headers=(), send=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Content-Type": "application/json", **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:send])


class Hub(StandIn):
    def __init__(self):
        super().__init__(_Downloads)
        self.files = {}  # by (repo, revision, path)
        self.gated = set()  # repos
        self.cut = set()  # paths
        self.fault = lambda method, repo: None  # Called for each request. It may block, or return an HTTP status.


class _Downloads(Quiet):
    def list_files(self):
        repo, kind = re.match(r"/api/models/([^/]+/[^/?]+)(?:/(\w+))?", self.path).groups()
        files = {path: body for (owner, _, path), body in self.server.files.items() if owner == repo}
        tree = [{"type": "file", "path": path, "size": len(body), "oid": "0" * 40} for path, body in files.items()]
        info = {"id": repo, "sha": "f" * 40, "siblings": [{"rfilename": path} for path in files]}
        self.reply(200 if files else 404, json.dumps(tree if kind == "tree" else info).encode())

    def do_GET(self):
        if self.path.startswith("/api/models/"):
            return self.list_files()
        repo, _, rest = self.path[1:].partition("/resolve/")
        revision, _, path = rest.partition("/")
        self.server.requests.append((repo, revision, path))
        if status := self.server.fault(self.command, repo):
            return self.reply(status)
        if repo in self.server.gated:
            return self.reply(401, headers={"X-Error-Code": "GatedRepo"})
        if (body := self.server.files.get((repo, revision, path))) is None:
            return self.reply(404, headers={"X-Error-Code": "EntryNotFound"})
        commit = revision if len(revision) == 40 else "f" * 40
        headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()}"', "X-Repo-Commit": commit}
        return self.reply(200, body, headers, len(body) // 2 if path in self.server.cut else None)

    do_HEAD = do_GET
