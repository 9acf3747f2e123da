"""The Frida helper over the PyPI wheel. protocol.ts describes its messages."""

import ctypes
import json
import os
import signal
import socket
import sys
import threading
from types import SimpleNamespace
from typing import Any

# Left alone, Frida looks for phones: it connects to adb's port and usbmuxd's socket, and starts a daemon.
# A port that is bound here, and never listened on, belongs to nobody else and refuses at once.
decoy = socket.socket()
decoy.bind(("127.0.0.1", 0))
os.environ.update(
    TMPDIR=os.devnull,
    XDG_RUNTIME_DIR=os.devnull,
    ADB_SERVER_SOCKET=f"tcp:127.0.0.1:{decoy.getsockname()[1]}",
)

# Loading the wheel's asyncio interface would double the time to start. This is all that the pinned version takes of it.
sys.modules["frida.aio"] = SimpleNamespace(_ScriptExports=None)

# It reads the environment as it loads, so it comes last.
import frida

REQUEST_TIMEOUT_SECONDS = 12
HOST_LIBRARY = os.path.join(os.path.dirname(__file__), "../../native/host.so")

output_lock = threading.Lock()


def emit(event: str, **fields: Any) -> None:
    try:
        with output_lock:
            print(json.dumps({"event": event, **fields}), flush=True)
    except BrokenPipeError:
        pass  # The host has gone. What was begun in the process must still be finished.


class Helper:
    session: Any = None
    script: Any = None
    lifeline: "int | None" = None

    def hold(self, lifeline: str) -> None:
        self.lifeline = os.open(lifeline, os.O_WRONLY | os.O_NONBLOCK)
        os.write(self.lifeline, b"\0")

    def attach(self, pid: int, hook: int) -> None:
        self.session = frida.attach(
            pid,
            exceptor="off",
            exit_monitor=False,
            unwind_broker=False,
            thread_suspend_monitor=False,
            linker_notifier_offsets=[hook],
        )
        if ctypes.CDLL(HOST_LIBRARY).forbid_ptrace() != 0:
            raise OSError("it could not give up ptrace")
        if self.lifeline is not None:
            os.close(self.lifeline)
        self.session.on("detached", lambda reason, _crash: emit("detached", reason=reason))

    def load(self, source: str) -> None:
        self.script = self.session.create_script(source)
        self.script.on("message", lambda message, _data: emit("message", message=message))
        self.script.load()

    def post(self, message: Any) -> None:
        self.script.post(message)


def main() -> None:
    helper = Helper()
    # The host is still planning, so this costs it nothing now.
    frida.get_local_device()
    emit("ready", version=frida.__version__)
    # The signal's default action needs neither the interpreter nor Frida, either of which may be what is stuck.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for line in sys.stdin:
        signal.alarm(REQUEST_TIMEOUT_SECONDS)
        try:
            request = json.loads(line)
            getattr(helper, request.pop("verb"))(**request)
            emit("done")
        except Exception as error:  # noqa: BLE001 - every failure is the host's to report
            emit("failed", message=str(error))
        signal.alarm(0)
    # Python's own exit could close the session first.
    os._exit(0)


if __name__ == "__main__":
    main()
