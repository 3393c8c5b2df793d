"""An OpenAI-compatible judge on loopback. It favours the longer answer, and the first by one logit."""

import json
import math
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def chance(own, other):
    gap = (len(own) - len(other)) / 100
    return (1 / (1 + math.exp(-gap - 1)) + 1 / (1 + math.exp(-gap + 1))) / 2


def _verdict(text):
    a, b = re.search(r"Answer A\n(.*)\n\n## Answer B\n(.*)\n\nWhich", text, re.DOTALL).groups()
    listed = [{"token": "A", "logprob": -9 + (len(a) - len(b)) / 100 + 1}, {"token": " B", "logprob": -9}]
    return {"logprobs": {"content": [{"top_logprobs": listed}]}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
        self.server.calls.append((time.monotonic(), text, self.headers["Authorization"]))
        status, headers = self.server.refuse(text, sum(call[1] == text for call in self.server.calls)) or (200, {})
        body = json.dumps({"choices": [self.server.answer(text)]}).encode()
        self.send_response(status)
        for header in {"Content-Length": len(body), **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def judge_server(refuse=lambda text, attempt: None, answer=_verdict):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.calls, server.refuse, server.url = [], refuse, f"http://127.0.0.1:{server.server_port}/v1"
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
