"""A file server on loopback that can misbehave."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Thread
from zipfile import ZipFile, ZipInfo


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.cut_once, self.gone_after_cut, self.ignore_ranges = set(), set(), set()
        self.requests = []

    def starts(self, name):
        """The first byte that each request for a file asked for."""
        return [start for asked, start in self.requests if asked == name]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")[0])
        server.requests.append((name, start))
        if name not in server.files:
            self.send_error(404)
            return
        body = whole = server.files[name]
        if start and name not in server.ignore_ranges:
            body = whole[start:]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
        else:
            self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if name in server.cut_once:
            server.cut_once.remove(name)
            body = body[: len(body) // 2]
            if name in server.gone_after_cut:
                del server.files[name]
        try:
            self.wfile.write(body)
        except ConnectionError:  # The client hangs up on an answer that ignores its range.
            self.close_connection = True

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Server() as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def zipped(files):
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(ZipInfo(name), content)  # Undated, so that its checksum is fixed.
    return buffer.getvalue()
