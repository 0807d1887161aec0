"""A Jupyter kernel that can run many notebooks, one after another."""

import logging
import os
import tempfile
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

QUIET = logging.getLogger("mmmlab.kernel")
QUIET.setLevel(logging.CRITICAL)

# A socket's path holds about 104 bytes, and a kernel adds up to 30 to that of the temporary folder.
LONGEST_TEMP = 70
# Seconds to wait for a kernel. Both are generous, as a busy machine is slow but not broken.
START_TIMEOUT, RESET_TIMEOUT = 120, 60


class Kernel:
    """This interpreter's own kernel, whatever kernelspecs the user has installed."""

    def __init__(self) -> None:
        too_long = os.name == "posix" and len(tempfile.gettempdirb()) > LONGEST_TEMP
        self.folder = tempfile.TemporaryDirectory(dir="/tmp" if too_long else None)
        # Parallel kernels race for TCP ports, so use socket files where there are any.
        sockets = {"transport": "ipc", "ip": str(Path(self.folder.name, "k"))}
        self.manager = AsyncKernelManager(
            kernel_name="python3",
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(Path(self.folder.name, "kernel.json")),
            log=QUIET,
            **(sockets if os.name == "posix" else {}),
        )
        options = ["--HistoryManager.enabled=False", "--log-level=ERROR"]
        # It starts, and imports what every notebook needs, while the caller does other work.
        options += ["--IPKernelApp.exec_lines=import mmmlab.notebook"]
        run_sync(self.manager.start_kernel)(extra_arguments=options)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.allow_stdin = False
        self.ready = False

    def close(self) -> None:
        self.client.stop_channels()
        run_sync(self.manager.shutdown_kernel)(now=True)
        self.folder.cleanup()

    def reset(self, out: Path) -> None:
        """Empty the namespace, and send the next notebook's files to `out`."""
        if not self.ready:
            run_sync(self.client.wait_for_ready)(timeout=START_TIMEOUT)
            self.ready = True
        clear = f"__import__('os').environ['MMMLAB_OUT'] = {str(out)!r}\n%reset -f"
        run_sync(self.client.execute_interactive)(
            clear, silent=True, timeout=RESET_TIMEOUT, output_hook=lambda _: None
        )
