"""Doing one thing to many fields at once: on threads, in processes, or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from cyclometry.cores import lending_cores
from cyclometry.errors import SettingsError
from cyclometry.pipeline.resources import allowed_cores

Task = TypeVar("Task")
Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 600
_AHEAD_ON_A_CLUSTER = 4096


class WorkerCrashError(Exception):
    """The process that held a task died."""


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Callable[[Any], Any], Any], Future[Any]]
    ahead: int
    """How many tasks are handed over before their results are waited for."""
    crashes: tuple[type[BaseException], ...] = ()

    def each(
        self, work: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result | WorkerCrashError]]:
        """Each task's index and result, as they finish."""
        waiting = enumerate(tasks)
        running: dict[Future[Result], int] = {}
        while True:
            running |= {
                self.submit(work, task): index for index, task in islice(waiting, self.ahead - len(running))
            }
            if not running:
                return
            # The timeout lets Ctrl-C through on Windows.
            for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                crashed = isinstance(future.exception(), self.crashes)
                yield running.pop(future), WorkerCrashError() if crashed else future.result()


def workers_for(count: int, isolated: bool, scheduler: str | None) -> AbstractContextManager[Workers]:
    if scheduler:
        return _cluster(scheduler)
    return _processes(count) if isolated else _threads(count)


@contextmanager
def using_cores(workers: int | None = None) -> Iterator[None]:
    """Lend this many cores, or all that are allowed. Threads inside the libraries would only compete for them."""
    _keep_freed_memory()
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1), lending_cores(workers or allowed_cores()):
            yield
    finally:
        cv2.setNumThreads(before)


def _keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for the next field, and takes no new pages."""
    np.empty(30 * 2**20, np.uint8)


@contextmanager
def _threads(count: int) -> Iterator[Workers]:
    """They start at once, and run side by side since the kernels release the interpreter's lock."""
    pool = ThreadPoolExecutor(count)
    interrupted = False
    try:
        yield Workers(pool.submit, 2 * count)
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        pool.shutdown(wait=not interrupted, cancel_futures=True)


@contextmanager
def _processes(count: int) -> Iterator[Workers]:
    """Each process is a pool of its own, so that one that dies takes only its own task with it."""
    import loky

    def start() -> Any:
        return loky.ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD)

    pools = [start() for _ in range(count)]
    idle: SimpleQueue[int] = SimpleQueue()
    for slot in range(count):
        idle.put(slot)

    def in_a_process(work: Callable[[Any], Any], task: Any) -> Any:
        slot = idle.get()
        try:
            return pools[slot].submit(work, task).result()
        except loky.BrokenProcessPool:
            pools[slot] = start()
            raise
        finally:
            idle.put(slot)

    waiters = ThreadPoolExecutor(count)
    try:
        yield Workers(
            lambda work, task: waiters.submit(in_a_process, work, task), count, (loky.BrokenProcessPool,)
        )
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)
        waiters.shutdown(cancel_futures=True)


def _serve(parent: int) -> None:
    """Set up a worker process. Ctrl-C is the parent's to handle, and the worker ends when the parent does."""
    import signal

    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(1)
    _keep_freed_memory()
    watched = psutil.Process(parent)

    def watch() -> None:
        try:
            while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError as error:
        raise SettingsError("--scheduler needs Dask. Install it with: pip install distributed") from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"No Dask scheduler answers at {address}.\n"
            "Start one with `dask scheduler`, and give the address that it prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            raise SettingsError(
                f"No worker joined {address}. Start some with `dask worker {address}`."
            ) from error
        executor = client.get_executor(pure=False)  # type: ignore[no-untyped-call]
        yield Workers(
            lambda work, task: executor.submit(_on_cluster, work, task),
            _AHEAD_ON_A_CLUSTER,
            (distributed.KilledWorker,),
        )


def _on_cluster(work: Callable[[Task], Result], task: Task) -> Result:
    cv2.setNumThreads(1)
    return work(task)
