"""moto's S3 and STS, one request at a time: its conditional put is not atomic, as S3's is."""

import sys
import threading

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import run_simple

s3, sts, turn = create_backend_app("s3"), create_backend_app("sts"), threading.Lock()


def in_turn(environ, start_response):
    app = sts if "/sts/" in environ.get("HTTP_AUTHORIZATION", "") else s3
    with turn:
        return list(app(environ, start_response))


run_simple("127.0.0.1", int(sys.argv[1]), in_turn, threaded=True)
