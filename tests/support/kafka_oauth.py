"""A token endpoint on loopback. Its JWTs are unsigned, as Kafka's built-in validator takes them."""

import base64
import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

CLIENT_ID, SECRET, SCOPE = "streamer:worker", "correct+horse %/", "kafka"


def jwt(life, scope=SCOPE):
    claims = {"sub": "worker", "scope": scope, "exp": time.time() + life, "jti": uuid.uuid4().hex}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


class TokenEndpoint(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        # A path of its own, since a process shares the tokens of equal settings.
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}/{uuid.uuid4().hex}"
        self.life = 3600
        self.answer = None  # a status and a body, to give in place of a token
        self.forms, self.issued = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def settings(self, **changes):
        own = {"token_url": self.url, "client_id": CLIENT_ID, "client_secret": SECRET}
        return own | {"scope": SCOPE} | changes

    def answer_to(self, credentials, form):
        self.forms.append(form)
        if self.answer:
            return self.answer
        if credentials != [CLIENT_ID, SECRET]:
            return 401, {"error": "invalid_client", "error_description": f"not {credentials}"}
        self.issued.append(token := jwt(self.life, form["scope"]))
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.life}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        basic = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        status, body = self.server.answer_to(list(map(unquote_plus, basic.split(":"))), form)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        """Quiet."""
