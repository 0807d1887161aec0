"""Run a sweep's tasks on local kernels or on a Dask cluster, and notice when a cluster fails."""

import contextlib
import logging
import os
import queue
import sys
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any

from tqdm import tqdm

from mmmlab.errors import InputError
from mmmlab.running import task

type Key = tuple[int, int]  # a grid point and a seed
type Results = Iterator[tuple[Key, dict[str, Any]]]

# All in seconds.
QUIET = 2  # with no result, after which the cluster is asked how it is
CONNECT = 10  # for a scheduler to accept a connection
ANSWER_WAIT = 60  # for a busy scheduler to answer
WORKER_WAIT = 60  # for a worker to start, or to restart
RESUME = "Finished runs are kept: repeat the command to resume."


def _completed(
    pool: futures.Executor, tasks: dict[Key, task.Task], on_quiet: Callable[[], None]
) -> Iterator[tuple[Key, futures.Future]]:
    """Submit the tasks, and yield each as it ends. `on_quiet` is called while none does."""
    keys = {pool.submit(task.perform, each): key for key, each in tasks.items()}
    ended: queue.SimpleQueue[futures.Future] = queue.SimpleQueue()
    for future in keys:
        future.add_done_callback(ended.put)
    while keys:
        try:
            future = ended.get(timeout=QUIET)
        except queue.Empty:
            on_quiet()
        else:
            yield keys.pop(future), future


@contextlib.contextmanager
def _local(tasks: dict[Key, task.Task], workers: int | None) -> Iterator[Results]:
    """Threads, each driving a kernel."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = futures.ThreadPoolExecutor(workers or cores)
    try:
        yield ((key, future.result()) for key, future in _completed(pool, tasks, lambda: None))
    finally:
        pool.shutdown(cancel_futures=True)
        task.close_kernels()


def _cluster_results(client: Any, address: str, tasks: dict[Key, task.Task]) -> Results:
    from distributed import KilledWorker

    empty_since: float | None = None

    def require_workers() -> None:
        nonlocal empty_since
        try:
            workers = client.nthreads(callback_timeout=ANSWER_WAIT)
        except Exception:  # a closed client fails in many ways, by Dask's version and by timing
            raise InputError(f"The Dask scheduler at {address} was lost. {RESUME}") from None
        if workers:
            empty_since = None
        elif empty_since is None:
            empty_since = time.monotonic()
            note = f"The Dask cluster at {address} has no worker. Waiting {WORKER_WAIT} s for one."
            tqdm.write(note, sys.stderr)
        elif time.monotonic() - empty_since > WORKER_WAIT:
            raise InputError(
                f"The Dask cluster at {address} has no worker. Start one with "
                f"`dask worker {address}`. {RESUME}"
            )

    try:
        for key, future in _completed(client.get_executor(pure=False), tasks, require_workers):
            if isinstance(future.exception(), KilledWorker):
                yield key, task.lost("Each worker that tried it died, perhaps for lack of memory.")
            else:
                yield key, future.result()
    except InputError:
        raise
    except Exception as error:
        require_workers()
        raise InputError(
            f"The Dask cluster at {address} could not run the sweep. The scheduler and every "
            f"worker need mmmlab. {RESUME} Dask said: {type(error).__name__}: {error}"
        ) from None


@contextlib.contextmanager
def _cluster(tasks: dict[Key, task.Task], address: str) -> Iterator[Results]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: `pip install distributed`.") from None
    with contextlib.ExitStack() as stack:
        # Dask logs a traceback for each failure that is explained here.
        for log in map(logging.getLogger, ["distributed", "distributed.client"]):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
        try:
            client = stack.enter_context(distributed.Client(address, timeout=CONNECT))
        except (OSError, ValueError):
            raise InputError(f"No Dask scheduler answers at {address}.") from None
        yield _cluster_results(client, address, tasks)


def running(
    tasks: dict[Key, task.Task], scheduler: str | None, workers: int | None
) -> contextlib.AbstractContextManager[Results]:
    """Each task's key and result, in the order in which they end."""
    return _local(tasks, workers) if scheduler is None else _cluster(tasks, scheduler)
