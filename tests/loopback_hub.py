"""A stand-in for the Hub on loopback."""

import hashlib
import json
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "c0" * 20
PAGE = 5


class LoopbackHub(ThreadingHTTPServer):
    """Serves `root/org/name` as a repo. `mischief` says what to do to each next GET of a GGUF."""

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = root
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.mischief = iter(())
        self.refusal = None
        self.listing_trouble = None
        """A status with its message, or "silence"."""
        self.stopped = threading.Event()
        self.requests = []
        self.sent = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def fetched(self):
        return {path.partition("/resolve/")[2].partition("/")[2] for path in self.requests} - {""}

    def handle_error(self, request, client_address):
        """The client hangs up on a file that it did not ask for in full."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append(path)
        if path.startswith("/cdn/"):
            return self._send_file(hub.root / path.removeprefix("/cdn/"))
        match = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)/(tree|resolve)/([^/]+)/?(.*)", path)
        if not match or not (hub.root / match[1]).is_dir():
            return self._refuse(401, "RepoNotFound")
        repo, action, revision, name = match.groups()
        if revision not in ("main", "v1", COMMIT):
            return self._refuse(404, "RevisionNotFound")
        if action == "tree" and hub.listing_trouble == "silence":
            return hub.stopped.wait()
        if action == "tree" and hub.listing_trouble:
            return self._head(hub.listing_trouble[0], 0, {"X-Error-Message": hub.listing_trouble[1]})
        if action == "tree":
            return self._send_tree(hub.root / repo)
        if hub.refusal:
            return self._refuse(*hub.refusal)
        if name.endswith(".gguf"):
            return self._head(302, 0, {"Location": f"{hub.url}/cdn/{repo}/{name}?signature=secret"})
        return self._send_file(hub.root / repo / name)

    do_HEAD = do_GET

    def _head(self, status, length, headers):
        self.send_response(status)
        for key, value in {"Content-Length": length, "X-Repo-Commit": COMMIT, **headers}.items():
            self.send_header(key, value)
        self.end_headers()

    def _refuse(self, status, code):
        self._head(
            status, 0, {"X-Error-Code": code, "X-Error-Message": f"no: {self.headers['Authorization']}"}
        )

    def _send_tree(self, folder):
        entries = [
            {
                "type": "file",
                "path": str(path.relative_to(folder)),
                "size": path.stat().st_size,
                "oid": _oid(path),
            }
            for path in folder.rglob("*")
            if path.is_file()
        ]
        start = int(parse_qs(urlsplit(self.path).query).get("cursor", [0])[0])
        body = json.dumps(entries[start : start + PAGE]).encode()
        link = f'<{self.server.url}{urlsplit(self.path).path}?cursor={start + PAGE}>; rel="next"'
        self._head(200, len(body), {"Link": link} if entries[start + PAGE :] else {})
        self.wfile.write(body)

    def _send_file(self, path):
        size = path.stat().st_size
        mischief = next(self.server.mischief, None) if path.suffix == ".gguf" else None
        if mischief == "busy":
            return self._head(503, 0, {})
        start, end, headers = 0, size, {"ETag": f'"{_oid(path)}"'}
        if mischief != "ignore-range" and (
            wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        ):
            start, end = int(wanted[1]), min(size, int(wanted[2]) + 1)
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        if start >= size:
            return self._head(416, 0, {})
        self._head(206 if "Content-Range" in headers else 200, end - start, headers)
        if self.command == "GET":
            self._send_bytes(path, start, (start + end) // 2 if mischief == "drop" else end)
        return None

    def _send_bytes(self, path, start, end):
        # Or megabytes that wait in loopback's buffer would count as transferred.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        with path.open("rb") as file:
            file.seek(start)
            while block := file.read(min(1 << 16, end - file.tell())):
                self.server.sent += len(block)
                self.wfile.write(block)


def _oid(path):
    with path.open("rb") as file:
        return hashlib.sha1(file.read(1 << 20)).hexdigest()
