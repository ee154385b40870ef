"""GCS, Azure and SFTP on loopback. Each gives a place to write, and the options that reach it."""

import base64
import os
import re
import shutil
import socket
import sys
import threading
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import pytest

from helpers import free_port, running, wait_for
from relay import relay


@dataclass
class Store:
    url: str
    options: dict[str, Any]
    relay: Any = None


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def gcs():
    pytest.importorskip("gcsfs")
    pytest.importorskip("gcp_storage_emulator")
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def preconditions(request):
        """The emulator ignores ifGenerationMatch, which GCS documents as atomic."""
        if "ifGenerationMatch=0" in request.path:
            name = quote(re.search(rb'"name": "(.*?)"', request.body)[1], safe="")
            with suppress(OSError), urllib.request.urlopen(f"{url}/storage/v1/b/lake/o/{name}"):
                return 412, "{}"
        return None

    line = [sys.executable, "-m", "gcp_storage_emulator", "start", "--host", "127.0.0.1"]
    line += ["--port", str(port), "--in-memory", "--default-bucket", "lake"]
    with running(line), relay(url, preconditions) as front:
        wait_for(lambda: _listens(port))
        yield Store("gs://lake", {"token": "anon", "endpoint_url": front.url}, front)


@contextmanager
def azure():
    adlfs = pytest.importorskip("adlfs")
    if not (program := shutil.which("azurite-blob")):
        pytest.skip("there is no azurite-blob on PATH; npm has it, as azurite")
    port, key = free_port(), base64.b64encode(b"a dummy key").decode()
    line = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--disableTelemetry"]
    line += ["--inMemoryPersistence", "--skipApiVersionCheck", "--silent"]
    with (
        running(line, env={**os.environ, "AZURITE_ACCOUNTS": f"acme:{key}"}),
        relay(f"http://127.0.0.1:{port}/acme") as front,
    ):
        wait_for(lambda: _listens(port))
        options = {
            "connection_string": f"AccountName=acme;AccountKey={key};BlobEndpoint={front.url}"
        }
        adlfs.AzureBlobFileSystem(**options).mkdir("lake")
        yield Store("abfss://lake@acme.dfs.core.windows.net", options, front)


@contextmanager
def sftp(folder):
    paramiko = pytest.importorskip("paramiko")
    attributes = paramiko.SFTPAttributes.from_stat

    class Door(paramiko.ServerInterface):
        def check_auth_password(self, username, password):
            return paramiko.AUTH_SUCCESSFUL if password == "dummy" else paramiko.AUTH_FAILED

        def check_channel_request(self, kind, channel):
            return paramiko.OPEN_SUCCEEDED

    def served(action):
        def serve(_, path, *arguments):
            try:
                result = action(f"{folder}{path}", *arguments)
            except OSError as error:
                return paramiko.SFTPServer.convert_errno(error.errno)
            return paramiko.SFTP_OK if result is None else result

        return serve

    def opened(path, flags, _):
        handle = paramiko.SFTPHandle(flags)
        file = os.fdopen(os.open(path, flags), "wb" if flags & os.O_WRONLY else "rb")
        handle.readfile = handle.writefile = file
        handle.stat = lambda: attributes(os.fstat(file.fileno()))
        return handle

    class Files(paramiko.SFTPServerInterface):
        open = served(opened)
        stat = lstat = served(lambda path: attributes(os.stat(path)))
        list_folder = served(lambda path: [attributes(e.stat(), e.name) for e in os.scandir(path)])
        mkdir = served(lambda path, _: os.mkdir(path))
        remove = served(os.remove)
        rename = served(lambda old, new: os.link(old, f"{folder}{new}") or os.remove(old))

    key, transports = paramiko.ECDSAKey.generate(), []

    def accept(listener):
        with suppress(OSError):
            while True:
                connection = listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                transports.append(transport := paramiko.Transport(connection))
                transport.add_server_key(key)
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, Files)
                transport.start_server(threading.Event(), Door())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        options = {"password": "dummy", "allow_agent": False, "look_for_keys": False}
        yield Store(f"sftp://me@127.0.0.1:{listener.getsockname()[1]}", options)
    for transport in transports:
        transport.close()
