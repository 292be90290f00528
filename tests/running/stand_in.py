"""A chat endpoint on loopback, with a known truth and every kind of trouble."""

import json
import random
import re
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TROUBLES = ("limit", "outage", "hang", "garbage", "no choices", "cut")


def sums(count):
    question = "What is the total when someone carefully adds the number {} to the number one?"
    return [{"id": f"q{n}", "question": question.format(n), "answer": str(n + 1)} for n in range(count)]


def answer(prompt, rng=random):
    """Right 90% of the time, and 60% of the time without the stop words."""
    number = int(re.search(r"\d+", prompt)[0])
    return f"The answer is {number + 1 + (rng.random() > (0.9 if ' the ' in prompt else 0.6))}."


class StandIn(ThreadingHTTPServer):
    daemon_threads, request_queue_size = True, 256

    def __init__(self, trouble=0.0, seconds=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.trouble, self.seconds, self.rng = trouble, seconds, random.Random(0)
        self.requests, self.answered = [], Counter()
        self.rule = lambda body, headers: None  # may give a status and a reply of its own
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def completion(text, model="stand-in", finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
    return {"model": model, "choices": [choice], "usage": {"prompt_tokens": 20, "completion_tokens": 5}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append((body, {name.lower(): value for name, value in self.headers.items()}))
        time.sleep(server.seconds)
        is_troubled = len(server.requests) > 1 and server.rng.random() < server.trouble
        trouble = server.rng.choice(TROUBLES) if is_troubled else None
        if trouble in ("hang", "cut"):
            time.sleep(1.5 * (trouble == "hang"))
            self.close_connection = True
            return
        failures = {"limit": (429, {}), "outage": (503, {}), "garbage": (200, "<html>"), "no choices": (200, {})}
        prompt = body["messages"][-1]["content"]
        if not (reply := failures.get(trouble) or server.rule(body, self.headers)):
            reply = 200, completion(answer(prompt, server.rng))
            server.answered[prompt] += 1
        content = (reply[1] if isinstance(reply[1], str) else json.dumps(reply[1])).encode()
        self.send_response(reply[0])
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            "retry-after-ms": 5,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
