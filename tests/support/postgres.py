"""A throwaway PostgreSQL and PgBouncer on loopback, and fresh databases on any server."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import NullPool, create_engine, make_url

from tests.support.kafka_helpers import wait_until
from tests.support.kafka_server import free_port

NOT_DURABLE = "-c fsync=off -c full_page_writes=off"


def binaries():
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    found = max(debian, key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
    return Path(found).parent if found else None


class Postgres:
    """Unless it is `durable`, it is quicker, and would not outlive a power cut."""

    def __init__(self, durable=True):
        self._port = free_port()
        self._options = "" if durable else NOT_DURABLE
        self._user = "postgres" if os.geteuid() == 0 else None
        self.url = f"postgresql+psycopg://postgres@127.0.0.1:{self._port}/postgres"

    def __enter__(self):
        # pytest's own folders are closed to the postgres user.
        self._folder = Path(tempfile.mkdtemp(prefix="streamer-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        if not self._is_running():
            options = f"-p {self._port} -h 127.0.0.1 -k {self._folder} {self._options}"
            self._run("pg_ctl", "start", "-w", "-l", self._folder / "log", "-o", options)

    def stop(self):
        if self._is_running():
            self._run("pg_ctl", "stop", "-w", "-m", "fast")

    @property
    def data(self):
        return self._folder / "data"

    def _is_running(self):
        return (self.data / "postmaster.pid").exists()

    def _run(self, program, *arguments):
        command = [binaries() / program, "-D", self.data, *arguments]
        done = subprocess.run(
            command, user=self._user, cwd=self._folder, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}")


@contextmanager
def fresh_database(server_url, encoding="UTF8"):
    url = make_url(server_url).set(drivername="postgresql+psycopg")
    engine = create_engine(url, isolation_level="AUTOCOMMIT", poolclass=NullPool)
    name = f"test_{uuid.uuid4().hex}"
    with engine.connect() as connection:
        connection.exec_driver_sql(
            f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
        )
    try:
        yield url.set(database=name).render_as_string(hide_password=False)
    finally:
        with engine.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


def pgbouncer_binary():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@contextmanager
def pgbouncer(database_url):
    """In transaction mode. It wipes a server connection after each transaction, so whatever
    relies on a session fails every time, and not only when the pool is busy."""
    url, port = make_url(database_url), free_port()
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="streamer-pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        config = Path(folder, "pgbouncer.ini")
        config.write_text(
            f"[databases]\n{url.database} = host={url.host} port={url.port} user={url.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_reset_query_always = 1\n"
        )
        with subprocess.Popen([pgbouncer_binary(), "--quiet", config], user=user) as process:
            try:
                wait_until(lambda: listens(port))
                yield url.set(port=port).render_as_string()
            finally:
                process.terminate()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
