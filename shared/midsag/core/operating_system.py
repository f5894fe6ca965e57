"""What differs between Linux, Windows and macOS. No other module tests the platform."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, BinaryIO

# OpenCV's back ends, in the order to try. Media Foundation can take many seconds to open a camera.
CAMERA_BACKENDS = {"linux": ("CAP_V4L2",), "win32": ("CAP_DSHOW", "CAP_MSMF")}.get(sys.platform, ("CAP_ANY",))
# On macOS, opening a camera fails while the system asks for permission.
CAMERA_PERMISSION_TIMEOUT_S = 30 if sys.platform == "darwin" else 0
CAMERA_DEVICE_DIRECTORY = Path("/sys/class/video4linux") if sys.platform == "linux" else None
TCP_TABLE_PATHS = (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if sys.platform == "linux" else ()
CAN_SHUT_DOWN_ZMQ_CONNECTIONS = sys.platform != "win32"  # there, libzmq aborts the process on WSAESHUTDOWN
CAN_LIST_ALL_CONNECTIONS = sys.platform == "win32"  # on macOS, only root can
PERMISSION_REMEDY = {
    "darwin": "allow your terminal to use it in System Settings > Privacy & Security",
    "win32": "allow desktop apps to use it in Settings > Privacy & security",
}.get(sys.platform, "check that your account is in the groups audio and video")

_NICENESS = 10
_BELOW_NORMAL_PRIORITY_CLASS = 0x4000
_CURRENT_PROCESS_HANDLE = -1


def read_clock_ns() -> int:
    """The local monotonic clock. On Windows before Python 3.13, `time.monotonic_ns` has a resolution of 15.6 ms."""
    return time.perf_counter_ns()


def request_fine_timers() -> None:
    """Set the resolution of this process's timeouts to 1 ms. Windows otherwise rounds them up to 15.6 ms."""
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.winmm.timeBeginPeriod(1)


def lower_process_priority() -> None:
    """Not to the minimum, so that the process still gets a share of a busy machine."""
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetPriorityClass(ctypes.c_void_p(_CURRENT_PROCESS_HANDLE), _BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(_NICENESS)


def read_resident_bytes() -> int:
    if sys.platform == "linux":
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    import psutil

    return int(psutil.Process().memory_info().rss)


def release_free_memory() -> None:
    """glibc keeps freed blocks that lie below one in use. Other allocators return large blocks at once."""
    if sys.platform == "linux":
        import ctypes

        if trim_heap := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim_heap(0)


def get_process_group_options() -> dict[str, Any]:
    """`subprocess.Popen` options for a child that does not receive the terminal's Ctrl-C."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def wait_for_parent_exit(parent_id: int) -> None:
    if sys.platform == "win32":
        import psutil

        psutil.wait_procs([process for process in psutil.process_iter() if process.pid == parent_id])
    else:
        while os.getppid() == parent_id:
            time.sleep(0.5)


def detach_stdin() -> BinaryIO:
    """Move standard input to a private descriptor, on which a thread can wait for the parent process.

    On Windows, a pending read on standard input blocks every DLL that inspects the handle as it loads.
    """
    pipe = os.fdopen(os.dup(0), "rb")
    null_descriptor = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null_descriptor, 0)
    os.close(null_descriptor)
    return pipe


def quote_argument(text: str) -> str:
    """For a command that the user will paste into the system's shell."""
    return f'"{text}"' if sys.platform == "win32" else shlex.quote(text)


def create_symlink(link_path: Path, target_path: Path) -> None:
    """On Windows a hard link, since a symbolic link needs administrator rights there."""
    (link_path.hardlink_to if sys.platform == "win32" else link_path.symlink_to)(target_path)
