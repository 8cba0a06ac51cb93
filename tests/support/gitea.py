"""A real Gitea on loopback: git over HTTP, releases and a package index.

Import the `gitea` fixture into a conftest.py or a test module. It takes a few seconds to start.
"""

import os
import secrets
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import requests

from tests.support.tools import need_tool

_CONFIG = """\
RUN_USER = {user}
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[repository]
DEFAULT_BRANCH = main
"""
_running = []  # one server, however many modules import the fixture


@pytest.fixture(scope="session")
def gitea():
    if _running:
        yield _running[0]
        return
    with Gitea() as server:
        _running.append(server)
        yield server
        _running.clear()


class Gitea:
    owner = "acme"

    def __enter__(self):
        import pwd

        self._program = need_tool("gitea")
        # Gitea refuses to run as root, and pytest's own folders are closed to other users.
        self._account = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        self._temporary = tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True)
        self._home, self._server = Path(self._temporary.name), None
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self._server:
            self._server.kill()
            self._server.wait()
        self._temporary.cleanup()

    @property
    def api_url(self):
        return f"{self.url}/api/v1"

    @property
    def package_index(self):
        """Where twine uploads; pip reads `simple/` below it."""
        return f"{self.url}/api/packages/{self.owner}/pypi"

    def create_repository(self, name, *, source=None):
        """Its git address, which anyone may read. It has the refs of the local `source`, else one commit."""
        headers = {"Authorization": f"token {self.token}"}
        fields = {"name": name, "auto_init": source is None}
        requests.post(
            f"{self.api_url}/user/repos", json=fields, headers=headers, timeout=60
        ).raise_for_status()
        url = f"{self.url}/{self.owner}/{name}.git"
        if source:
            self.push(source, url)
        return url

    def push(self, source, url):
        header = f"http.extraHeader=Authorization: token {self.token}"
        refs = ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"]
        subprocess.run(["git", "-C", source, "-c", header, "push", "-qf", url, *refs], check=True)

    def _start(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        (self._home / "app.ini").write_text(_CONFIG.format(user=self._account.pw_name, port=port))
        for path in (self._home, self._home / "app.ini"):
            os.chown(path, self._account.pw_uid, -1)
        self._run("migrate")
        user = ["--username", self.owner, "--email", "a@example.invalid", "--password", secrets.token_hex(12)]
        self._run("admin", "user", "create", *user, "--must-change-password=false")
        self.token = self._run("admin", "user", "generate-access-token", "-u", self.owner, "--raw").split()[
            -1
        ]
        with (self._home / "log.txt").open("wb") as log:
            self._server = self._spawn(["web"], log)
        deadline = time.monotonic() + 120
        while self._server.poll() is None and time.monotonic() < deadline:
            try:
                return requests.get(f"{self.url}/api/healthz", timeout=10).raise_for_status()
            except requests.RequestException:
                time.sleep(0.2)
        raise RuntimeError(f"Gitea did not start:\n{(self._home / 'log.txt').read_text()}")

    def _run(self, *arguments):
        child = self._spawn(arguments, subprocess.PIPE)
        output = child.communicate()[0].decode()
        assert child.returncode == 0, output
        return output

    def _spawn(self, arguments, output):
        account = self._account
        switch = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        return subprocess.Popen(
            [self._program, "-w", self._home, "-c", self._home / "app.ini", *arguments],
            cwd=self._home,
            env={"HOME": str(self._home), "USER": account.pw_name, "PATH": os.environ["PATH"]},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            **(switch if os.getuid() == 0 else {}),
        )
