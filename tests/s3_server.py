"""moto's S3 server, taking one request at a time: its conditional put is not atomic, as S3's is."""

import sys
import threading

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import run_simple

app, turn = create_backend_app("s3"), threading.Lock()


def in_turn(environ, start_response):
    with turn:
        return list(app(environ, start_response))


run_simple("127.0.0.1", int(sys.argv[1]), in_turn, threaded=True)
