"""The time that a function takes, in milliseconds, and its memory."""

import itertools
import os
import statistics
import time
from collections.abc import Callable, Mapping

import torch

ROUNDS = 15
FEWEST_ROUNDS = 3
PATIENCE = 10  # seconds, after which the fewest will do
os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler logs each start and stop


def _gpu_timer(function: Callable[[], object]) -> Callable[[], float]:
    """Replays a CUDA graph, which leaves out the host's time, on a cold cache."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        function()

    def timer() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # Reading evicts the cache without leaving writes to flush, and hides the launch.
        torch.empty(1 << 26, device="cuda").sum()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end))

    return timer


def _cpu_timer(function: Callable[[], object]) -> Callable[[], float]:
    def timer() -> float:
        function()  # so that the caches and the allocator are as they would be in a loop
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < 0.02:
            function()
            calls += 1
        return elapsed * 1e3 / calls

    return timer


def median_times(functions: Mapping[str, Callable[[], object]], device: str) -> dict[str, float]:
    """The functions take turns, so that a drift in the machine's speed touches all alike."""
    make_timer = _gpu_timer if device == "cuda" else _cpu_timer
    timers = {name: make_timer(function) for name, function in functions.items()}
    rounds: list[dict[str, float]] = []
    deadline = time.perf_counter() + PATIENCE
    while len(rounds) < (ROUNDS if time.perf_counter() < deadline else FEWEST_ROUNDS):
        rounds.append({name: timer() for name, timer in timers.items()})
    return {name: statistics.median(times[name] for times in rounds) for name in timers}


def peak_bytes(function: Callable[[], object], device: str) -> int:
    """The most that the function's own tensors hold at once, its results included."""
    function()
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        function()
    events = [e for e in profile.kineto_results.events() if e.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return int(max(itertools.accumulate(changes), default=0))
