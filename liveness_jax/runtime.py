"""Settings for the whole process. The command line makes them; importing the library never does."""

import ctypes
import logging
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Stops glibc from handing back each step's large buffers, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_ARENA_MAX, 1)  # Other threads' arenas map large buffers regardless.


def configure_output() -> None:
    """Our own messages go to standard error, and the libraries' chatter nowhere."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Its notice ignores the log level.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    if not sys.stderr.isatty():
        os.environ.setdefault("TQDM_MININTERVAL", "10")  # Keeps log files short.
    logging.getLogger("absl").setLevel(logging.ERROR)
    logger = logging.getLogger("liveness_jax")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
