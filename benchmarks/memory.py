"""Watch the memory of a process tree."""

import contextlib
import threading
from collections.abc import Iterator

import psutil


@contextlib.contextmanager
def peak_megabytes(root: psutil.Process, own: bool = True) -> Iterator[list[float]]:
    """Yields a list whose one item ends as the peak of the summed resident memory."""
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            with contextlib.suppress(psutil.Error):
                family = [root] * own + root.children(recursive=True)
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in family) / 1e6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
