"""Identity-Aware Proxy's relay, which carries a TCP connection to a machine over a WebSocket."""

import base64
import contextlib
import hashlib
import http.server
import socket
import struct
import threading
from collections.abc import Callable

from fake_cloud.server import Request

PROTOCOL = "relay.tunnel.cloudproxy.app"
CONNECTED, DATA, ACK = 1, 4, 7
BINARY, CLOSE = 2, 8
LARGEST = 16384  # bytes of data in a message
WINDOW = 16 * LARGEST  # how far the relay runs ahead of the client's acknowledgements


class Closing(Exception):
    """With the code and the reason of the WebSocket's last message."""


class Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Tunnel"

    def do_GET(self) -> None:
        headers = {key.lower(): value for key, value in self.headers.items()}
        request = Request(self.command, self.path, headers, b"", "")
        self.close_connection = True
        greeting = (request.path, headers.get("sec-websocket-protocol"), headers.get("origin"))
        if greeting != ("/v4/connect", PROTOCOL, "bot:iap-tunneler"):
            return self.send_error(400)
        proof = hashlib.sha1(f"{headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
        self.send_response(101)
        answer = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Protocol": PROTOCOL}
        for name, value in (answer | {"Sec-WebSocket-Accept": base64.b64encode(proof).decode()}).items():
            self.send_header(name, value)
        self.end_headers()
        self.turn, self.progress = threading.Lock(), threading.Condition()
        self.acknowledged: float = 0
        with contextlib.suppress(OSError, struct.error):
            try:
                self.relay(self.server.destination(request))
            except Closing as closing:
                self.write(struct.pack(">H", closing.args[0]) + closing.args[1].encode(), CLOSE)
        return None

    def relay(self, destination: tuple[str, int]) -> None:
        try:
            machine = socket.create_connection(destination)
        except OSError:
            raise Closing(4003, "failed to connect to backend") from None
        self.write(struct.pack(">HI", CONNECTED, 3) + b"sid")
        threading.Thread(target=self.pass_back, args=[machine], daemon=True).start()
        try:
            self.pass_on(machine)
        finally:
            self.acknowledge(float("inf"))
            with machine:
                machine.shutdown(socket.SHUT_RDWR)

    def pass_on(self, machine: socket.socket) -> None:
        received = 0
        while (message := self.read()) is not None:
            (tag,) = struct.unpack_from(">H", message)
            if tag == ACK:
                self.acknowledge(struct.unpack_from(">Q", message, 2)[0])
            elif tag == DATA and struct.unpack_from(">I", message, 2)[0] == len(message) - 6 <= LARGEST:
                machine.sendall(message[6:])
                received += len(message) - 6
                self.write(struct.pack(">HQ", ACK, received))
            else:
                raise Closing(4005, "invalid message")

    def pass_back(self, machine: socket.socket) -> None:
        sent = 0
        with contextlib.suppress(OSError, ValueError):
            while data := machine.recv(LARGEST):
                self.write(struct.pack(">HI", DATA, len(data)) + data)
                sent += len(data)
                with self.progress:
                    while sent - self.acknowledged > WINDOW:
                        self.progress.wait()
        with contextlib.suppress(OSError, ValueError):
            self.write(struct.pack(">H", 1000), CLOSE)

    def acknowledge(self, count: float) -> None:
        with self.progress:
            self.acknowledged = count
            self.progress.notify()

    def read(self) -> bytes | None:
        first, second = struct.unpack("BB", self.rfile.read(2))
        size = second & 127
        if size >= 126:
            size = int.from_bytes(self.rfile.read(2 if size == 126 else 8))
        mask = self.rfile.read(4) * (size // 4 + 1)
        payload = (int.from_bytes(self.rfile.read(size)) ^ int.from_bytes(mask[:size])).to_bytes(size)
        return None if first & 15 == CLOSE else payload

    def write(self, payload: bytes, kind: int = BINARY) -> None:
        size = bytes([len(payload)]) if len(payload) < 126 else struct.pack(">BH", 126, len(payload))
        with self.turn:
            self.wfile.write(bytes([128 | kind]) + size + payload)

    def log_message(self, *args: object) -> None:
        pass


class Tunnel(http.server.ThreadingHTTPServer):
    def __init__(self, destination: Callable[[Request], tuple[str, int]]) -> None:
        """`destination` gives the address and port for a request, or raises Closing."""
        super().__init__(("127.0.0.1", 0), Relay)
        self.destination, self.url = destination, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.03], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
