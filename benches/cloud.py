#!/usr/bin/env python3
"""Time a Parquet lookup and a CSV scan on S3, through a proxy that can add 30 ms to each request.

    cloud.py DATA_DIR HOST:PORT [ROUNDS]

DATA_DIR comes from make_data.py. The address is that of an S3 server on loopback which takes any keys. Use SeaweedFS,
since moto is too slow to measure against:

    weed server -dir=DIR -ip=127.0.0.1 -master.telemetry=false -s3 -s3.port=8333

Both engines run in this process, so tamis must be installed. Each time is the least of the rounds, and each figure for
requests and bytes is that of the last round.
"""

from __future__ import annotations

import ipaddress
import multiprocessing
import os
import socket
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import tamis

DELAY_SECONDS = 0.030
BUCKET = "tamis-benchmark"
METHODS = (b"GET ", b"HEAD")


class Proxy:
    """Counts requests and the bytes of their replies. It has a process of its own, so that it waits for no engine."""

    def __init__(self, server: tuple[str, int]) -> None:
        self.server = server
        self.delay = multiprocessing.Value("d", 0.0)
        self.requests = multiprocessing.Value("q", 0)
        self.bytes = multiprocessing.Value("q", 0)
        self.listener = socket.create_server(("127.0.0.1", 0))
        multiprocessing.get_context("fork").Process(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        while True:
            client, _ = self.listener.accept()
            server = socket.create_connection(self.server)
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pass_requests, args=(client, server), daemon=True).start()
            threading.Thread(target=self.pass_replies, args=(server, client), daemon=True).start()

    def pass_requests(self, client: socket.socket, server: socket.socket) -> None:
        with suppress(OSError):
            while message := client.recv(1 << 16):
                if message.startswith(METHODS):
                    with self.requests.get_lock():
                        self.requests.value += 1
                    time.sleep(self.delay.value)
                server.sendall(message)
            server.shutdown(socket.SHUT_RDWR)

    def pass_replies(self, server: socket.socket, client: socket.socket) -> None:
        buffer = memoryview(bytearray(1 << 20))
        with suppress(OSError), client:
            while size := server.recv_into(buffer):
                with self.bytes.get_lock():
                    self.bytes.value += size
                client.sendall(buffer[:size])


@dataclass
class Measurement:
    answer: Any = None
    seconds: float = float("inf")
    requests: int = 0
    bytes: int = 0


def measure(proxy: Proxy, runs: Mapping[str, tuple[Callable[[], Any], float]], rounds: int) -> dict[str, Measurement]:
    """Takes each run, with its delay, in turn. All must give the same answer."""
    results = {name: Measurement() for name in runs}
    for _ in range(rounds):
        for name, (run, delay) in runs.items():
            proxy.delay.value, proxy.requests.value, proxy.bytes.value = delay, 0, 0
            started = time.perf_counter()
            answer = run()
            seconds = min(results[name].seconds, time.perf_counter() - started)
            results[name] = Measurement(answer, seconds, proxy.requests.value, proxy.bytes.value)
    answers = [result.answer for result in results.values()]
    assert all(answer == answers[0] for answer in answers), f"the engines disagree: {answers}"
    return results


def upload(address: str, path: Path) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    headers = {"Content-Type": "application/octet-stream"}
    # The bucket may be there already.
    with suppress(OSError):
        direct.open(urllib.request.Request(f"http://{address}/{BUCKET}", method="PUT"))
    direct.open(
        urllib.request.Request(f"http://{address}/{BUCKET}/{path.name}", path.read_bytes(), headers, method="PUT")
    )
    return f"s3://{BUCKET}/{path.name}"


def show(title: str, size: int, results: dict[str, Measurement]) -> None:
    print(f"{title}, {size / 1e6:.0f} MB")
    for name, result in results.items():
        share = f"{result.bytes / size:8.1%} of the bytes"
        print(f"  {name:18}{result.seconds * 1e3:7.0f} ms{result.requests:5} requests{share}")


def time_parquet(proxy: Proxy, url: str, size: int, key: str, options: dict[str, Any], rounds: int) -> None:
    """Times a lookup of whole rows by a sorted key, and a scan that can skip nothing."""
    value = pl.scan_parquet(url, **options).select(pl.col(key).quantile(0.6, "lower").cast(int)).collect().item()
    for title, condition, column in [("lookup", f"{key} = {value}", "*"), ("scan", f"{key} % 1000 = 7", key)]:

        def run_tamis(condition: str = condition, column: str = column) -> Any:
            return tamis.scan(url).filter(condition).select(column).collect().column(key)

        def run_polars(condition: str = condition, column: str = column) -> Any:
            rows = pl.scan_parquet(url, **options).filter(pl.sql_expr(condition)).select(column)
            return rows.collect()[key].to_list()

        runs = {"tamis": (run_tamis, DELAY_SECONDS), "polars": (run_polars, DELAY_SECONDS)}
        show(f"Parquet {title} in {url}", size, measure(proxy, runs, rounds))


def main(data: str, address: str, rounds: str = "5") -> None:
    host, _, port = address.rpartition(":")
    assert ipaddress.ip_address(host).is_loopback
    proxy = Proxy((host, int(port)))
    settings = {
        "AWS_ENDPOINT": f"http://127.0.0.1:{proxy.listener.getsockname()[1]}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "made-up-access-key",
        "AWS_SECRET_ACCESS_KEY": "made-up-secret-key",
    }
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(settings)
    options = {
        "storage_options": {name.lower(): value for name, value in settings.items()},
        "credential_provider": None,
    }

    for name, key in [("sensors", "row_id"), ("lineitem", "l_orderkey"), ("lineitem_duckdb", "l_orderkey")]:
        path = Path(data, f"{name}.parquet")
        time_parquet(proxy, upload(address, path), path.stat().st_size, key, options, int(rounds))

    path = Path(data, "lineitem.csv")
    count = tamis.scan(upload(address, path)).filter("l_quantity < 24").count
    results = measure(proxy, {"without the delay": (count, 0), "with it": (count, DELAY_SECONDS)}, int(rounds))
    show("CSV scan", path.stat().st_size, results)
    print(f"  {results['without the delay'].seconds / results['with it'].seconds:.0%} of the speed")


if __name__ == "__main__":
    main(*sys.argv[1:])
