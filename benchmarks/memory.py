"""Watch the memory of the processes that this one starts."""

import contextlib
import threading
from collections.abc import Iterator

import psutil


@contextlib.contextmanager
def peak_megabytes() -> Iterator[list[float]]:
    """Yields a list whose one item ends as the peak of our child processes' summed memory."""
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            with contextlib.suppress(psutil.Error):
                family = psutil.Process().children(recursive=True)
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in family) / 1e6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
