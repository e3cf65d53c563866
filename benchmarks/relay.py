"""A delayed, rate-limited link on loopback, as a process of its own.

Usage: relay.py TARGET_PORT LATENCY_MS MBPS. It prints the port on which it listens.
"""

import queue
import socket
import sys
import threading
import time

SLICE_SECONDS = 0.002


def forward_bytes(source: socket.socket, sink: socket.socket, latency: float, rate: float) -> None:
    pending: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver_pending() -> None:
        try:
            while (item := pending.get())[1]:
                time.sleep(max(0, item[0] - time.perf_counter()))
                sink.sendall(item[1])
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            pass

    threading.Thread(target=deliver_pending, daemon=True).start()
    link_free_time = 0.0
    try:
        while data := source.recv(max(1500, int(rate * SLICE_SECONDS))):
            link_free_time = max(link_free_time, time.perf_counter()) + len(data) / rate
            pending.put((link_free_time + latency, data))
    except OSError:
        pass
    pending.put((0, b""))


def main(target: str, latency_ms: str, mbps: str) -> None:
    link = float(latency_ms) / 1000, float(mbps) * 1e6 / 8
    with socket.create_server(("127.0.0.1", 0)) as server:
        print(server.getsockname()[1], flush=True)
        while True:
            downstream, _ = server.accept()
            try:
                upstream = socket.create_connection(("127.0.0.1", int(target)))
            except OSError:
                downstream.close()
                continue
            for source, sink in ((downstream, upstream), (upstream, downstream)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(
                    target=forward_bytes, args=(source, sink, *link), daemon=True
                ).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
