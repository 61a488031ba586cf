"""A TCP proxy between a browser and a local server, which a test can throttle and break."""

import socket
import socketserver
import threading
import time
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port, self.url = port, f"http://127.0.0.1:{self.server_address[1]}"
        self.bytes_per_second = None  # towards the browser
        self.breaks_after = None  # bytes towards the browser
        self.broken = False
        self.sockets, self.mute = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self):
        self.broken = True
        for each in list(self.sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def go_silent(self):
        """The open connections carry nothing more, and are not closed, as when a phone changes networks."""
        self.mute = list(self.sockets)

    def restore(self):
        self.broken, self.breaks_after, self.bytes_per_second = False, None, None


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        if self.server.broken:
            return
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as upstream:
            self.server.sockets += [self.request, upstream]
            threading.Thread(target=self._carry, args=[self.request, upstream], daemon=True).start()
            self._carry(upstream, self.request)

    def _carry(self, source, sink):
        proxy = self.server
        with suppress(OSError):
            while data := source.recv(8192):
                if sink in proxy.mute:
                    continue
                if sink is self.request and (rate := proxy.bytes_per_second):
                    time.sleep(len(data) / rate)
                if sink is self.request and (left := proxy.breaks_after) is not None:
                    proxy.breaks_after = left - len(data)
                    if left < len(data):
                        return proxy.cut()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        return None
