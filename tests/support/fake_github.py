"""As much of GitHub as `bulk` uses, on loopback: the REST API, and git over HTTP."""

import base64
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "test-token-5f0c9a71"
API = "/api/v3"


class FakeClock:
    def __init__(self):
        self.time = 1_700_000_000.0
        self.sleeps = []

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.time += seconds


class Fault(NamedTuple):
    verb: str
    # None drops the connection.
    status: int | None
    headers: dict | None = None
    message: str = "Slow down"
    # The request is carried out, and only its answer is replaced.
    takes_effect: bool = False
    path: str = ""
    errors: tuple = ()


def invalid(message, **fields):
    errors = ({"resource": "PullRequest", "code": "custom", "message": message},)
    return Fault("POST", 422, message="Validation Failed", errors=errors, **fields)


SECONDARY = (
    "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
)
NOT_PERMITTED = "GitHub Actions is not permitted to create or approve pull requests."


class FakeGitHub:
    def __init__(self, root):
        self.root = root
        self.clock = FakeClock()
        self.organisations, self.users, self.login = {"lab"}, {"ada", "bob"}, "ada"
        self.repos, self.pulls, self.moved = {}, [], {}
        self.faults, self.requests, self.git_passwords = [], [], []
        self.page_size = 100
        self.after_request = lambda verb, path: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.origin + API
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, full_name, **fields):
        """Returns where its bare repository belongs."""
        url = f"{self.origin}/{full_name}.git"
        defaults = {"full_name": full_name, "clone_url": url, "archived": False, "fork": False}
        self.repos[full_name] = defaults | fields
        return self.root / f"{full_name}.git"

    def writes(self):
        return [(time, verb) for time, verb, _ in self.requests if verb != "GET"]

    def answer(self, verb, path, query, body):
        if match := re.fullmatch(r"/(orgs|users)/(\w+)(/repos)?", path):
            if match[2] in (self.organisations if match[1] == "orgs" else self.users):
                owned = self._owned(match[2], private=match[1] == "orgs")
                return self._page(path, query, owned) if match[3] else (200, {}, {})
        elif path == "/user":
            return 200, {}, {"login": self.login}
        elif path == "/user/repos":
            return self._page(path, query, self._owned(self.login, private=True))
        elif match := re.fullmatch(r"/repos/([^/]+/[^/]+)(/pulls)?(?:/(\d+))?", path):
            name = match[1]
            if name in self.moved:
                return 301, {"Location": self.url + path.replace(name, self.moved[name])}, {}
            if name in self.repos:
                if not match[2]:
                    return 200, {}, self.repos[name]
                return self._pulls(verb, path, name, match[3], query, body)
        return 404, {}, {"message": "Not Found"}

    def _owned(self, owner, private):
        repos = [repo for name, repo in sorted(self.repos.items()) if name.startswith(f"{owner}/")]
        return [repo for repo in repos if private or not repo.get("private")]

    def _pulls(self, verb, path, name, number, query, body):
        pulls = [pull for pull in self.pulls if pull["repo"] == name]
        if verb == "GET":
            wanted = [
                pull
                for pull in pulls
                if query.get("state", "open") in ("all", pull["state"])
                and query["head"] == f"{name.partition('/')[0]}:{pull['head']['ref']}"
            ]
            return self._page(path, query, wanted)
        if verb == "PATCH":
            pulls[int(number) - 1].update(body)
            return 200, {}, pulls[int(number) - 1]
        if any(pull["state"] == "open" and pull["head"]["ref"] == body["head"] for pull in pulls):
            errors = [{"code": "custom", "message": "A pull request already exists"}]
            return 422, {}, {"message": "Validation Failed", "errors": errors}
        number = len(pulls) + 1
        pull = body | {"repo": name, "number": number, "state": "open", "merged_at": None}
        pull |= {"head": {"ref": body["head"]}, "html_url": f"{self.origin}/{name}/pull/{number}"}
        self.pulls.append(pull)
        return 201, {}, pull

    def _page(self, path, query, items):
        page, size = int(query.get("page", 1)), min(int(query.get("per_page", 30)), self.page_size)
        following = f'<{self.url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        headers = {"Link": following} if page * size < len(items) else {}
        return 200, headers, items[(page - 1) * size : page * size]


class _Handler(BaseHTTPRequestHandler):
    def _handle(self):
        url = urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path.startswith(API):
            self._api(url.path.removeprefix(API), dict(parse_qsl(url.query)), data)
        else:
            self._git(url, data)

    do_GET = do_POST = do_PATCH = _handle

    def _api(self, path, query, data):
        github, verb = self.server.github, self.command
        github.requests.append((github.clock.now(), verb, path))
        fault = next((f for f in github.faults if f.verb == verb and f.path in path), None)
        if self.headers.get("Authorization", f"token {TOKEN}") != f"token {TOKEN}":
            status, headers, body = 401, {}, {"message": "Bad credentials"}
        elif not fault or fault.takes_effect:
            status, headers, body = github.answer(verb, path, query, json.loads(data or "{}"))
        if fault:
            github.faults.remove(fault)
            status, headers = fault.status, fault.headers or {}
            body = {"message": fault.message, "errors": fault.errors}
        quota = {"X-RateLimit-Remaining": 4000, "X-RateLimit-Reset": int(github.clock.now()) + 900}
        if status and not github.after_request(verb, path):
            self._reply(status, quota | headers, json.dumps(body).encode())

    def _git(self, url, data):
        github = self.server.github
        basic = base64.b64decode(self.headers.get("Authorization", " ").split(" ")[1]).decode()
        if password := basic.partition(":")[2]:
            github.git_passwords.append(password)
        if password != TOKEN:
            self._reply(401, {"WWW-Authenticate": 'Basic realm="test"'}, b"")
            return
        env = {
            **{name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ},
            "GIT_PROJECT_ROOT": str(github.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "test",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=data, env=env, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._reply(int(headers.pop("Status", "200")[:3]), headers, body)

    def _reply(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
