"""An HTTP proxy on loopback that records what it is asked, and leads every tunnel to a port of this machine."""

import contextlib
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def proxy_server():
    """Yields a server with `url`, `requests`, and `tunnels`, which a test may turn off."""

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            server.requests.append(self)
            if not server.tunnels:
                self.send_error(403)
                return
            with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
                self.send_response(200)
                self.end_headers()
                other = {far: self.connection, self.connection: far}
                with contextlib.suppress(OSError):
                    while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                        other[ready].sendall(data)

        def do_GET(self):
            server.requests.append(self)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"forwarded")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests, server.tunnels = f"http://127.0.0.1:{server.server_port}", [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
