"""Serves models to client threads, beside ONNX Runtime, and to two processes at once.

    python serving.py [--json FILE] [--seconds S] [WORKLOAD ...]

A model is frozen and compiled once, for any batch. Each client sends NumPy arrays of mixed batch
sizes, one request after another. The runners take turns, and each figure is its median round's.
"""

import contextlib
import json
import multiprocessing
import random
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import numpy as np
from compare import (
    ROUNDS,
    TOLERANCE,
    flat,
    parse_options,
    relative_error,
    seconds_per_call,
    with_tf2hlo,
)
from frozen import PAUSE_SECONDS, onnxruntime_session
from served_workloads import SERVED, open_signature, resized

MODELS = ("small_mlp", "lstm", "mobilenet_v2", "bert_encoder")
CLIENTS = (1, 2, 8)
BATCHES = (1, 1, 1, 1, 2, 2, 4, 8)

Server = Callable[[np.ndarray], np.ndarray]


def our_server(name: str) -> tuple[Server, list[np.ndarray]]:
    """With a request for each of the batch sizes."""
    fn, (example,) = program = SERVED[name]()
    compiled, _ = with_tf2hlo(freeze=True, input_signature=open_signature(example))(program)
    requests = [resized(example, batch) for batch in BATCHES]
    for request in requests:
        if not relative_error(flat(compiled(request)), flat(fn(request))) < TOLERANCE:
            raise SystemExit(f"{name} differs from TF at a batch of {len(request)}")
    return lambda request: compiled(request).numpy(), requests


def peer_server(name: str) -> Server:
    fn, (example,) = SERVED[name]()
    session = onnxruntime_session(fn, open_signature(example))
    return lambda request: session.run(None, {"input0": request})[0]


def serve(
    server: Server, requests: Sequence[np.ndarray], clients: int, seconds: float
) -> tuple[float, float]:
    """Rows a second, and the 99th percentile of the requests' latencies in ms."""

    def client(seed: int) -> list[tuple[int, float]]:
        served, order = [], random.Random(seed).sample(requests, len(requests))
        while (sent := time.perf_counter()) < start + seconds:
            request = order[len(served) % len(order)]
            server(request)
            served.append((len(request), time.perf_counter() - sent))
        return served

    with ThreadPoolExecutor(clients) as pool:
        start = time.perf_counter()
        served = list(pool.map(client, range(clients)))
        elapsed = time.perf_counter() - start
    rows, latencies = np.concatenate(served).T
    return rows.sum() / elapsed, 1e3 * np.percentile(latencies, 99)


def beside_peer(name: str, seconds: float) -> dict[str, Any]:
    ours, requests = our_server(name)
    servers, figures = {"onnxruntime": peer_server(name), "tf2hlo": ours}, {}
    for clients in CLIENTS:
        rounds: dict[str, list[tuple[float, float]]] = {runner: [] for runner in servers}
        for _ in range(ROUNDS):
            for runner, server in servers.items():
                time.sleep(PAUSE_SECONDS)
                rounds[runner].append(serve(server, requests, clients, seconds / ROUNDS))
        medians = {runner: np.median(own, 0).tolist() for runner, own in rounds.items()}
        cells = (f"{r} {rate:9.0f} rows/s, p99 {p99:8.3f} ms" for r, (rate, p99) in medians.items())
        rate, p99 = np.divide(medians["tf2hlo"], medians["onnxruntime"])
        verdict = f"throughput {rate:.2f}x, p99 {p99:.2f} of the peer's"
        print(f"{name:13} {clients} clients", *cells, verdict, sep=" | ", flush=True)
        figures[f"{clients} clients"] = medians
    return figures


_servers: dict[str, tuple[Server, list[np.ndarray]]] = {}


def calls_a_second(name: str, seconds: float) -> float:
    """In a process of its own, with the largest request."""
    if name not in _servers:
        _servers[name] = our_server(name)
    server, requests = _servers[name]
    return 1 / seconds_per_call(lambda: server(requests[-1]), seconds)


def two_processes(name: str, processes: Sequence[ProcessPoolExecutor], seconds: float) -> float:
    """The slower one's speed while both run, over the speed of one alone."""

    def rates(running: Sequence[ProcessPoolExecutor]) -> list[float]:
        started = [process.submit(calls_a_second, name, seconds / ROUNDS) for process in running]
        return [future.result() for future in started]

    rates(processes)
    share = statistics.median(
        min(rates(processes)) / rates(processes[:1])[0] for _ in range(ROUNDS)
    )
    print(f"{name:13} two processes | each has {share:.0%} of one's speed", flush=True)
    return share


def main() -> None:
    options, figures = parse_options(__doc__, "WORKLOAD", SERVED, seconds=7), {}
    with contextlib.ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        processes = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(2)]
        for name in options.names or MODELS:
            figures[name] = beside_peer(name, options.seconds)
            figures[name]["two processes"] = two_processes(name, processes, options.seconds)
    if options.json:
        options.json.write_text(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
