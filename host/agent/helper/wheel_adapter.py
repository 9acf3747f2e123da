"""The Frida helper over the PyPI wheel. protocol.ts describes its messages."""

import ctypes
import json
import os
import signal
import socket
import sys
import tempfile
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
DATA_DESCRIPTOR = 3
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
    lifeline: "int | None" = None

    def __init__(self) -> None:
        self.scripts: dict[int, Any] = {}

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

    def load(self, source: str, script: int = 0) -> None:
        loaded = self.scripts[script] = self.session.create_script(source, runtime="qjs")
        loaded.on("message", lambda message, _data: emit("message", message=message, script=script))
        loaded.load()

    def unload(self, script: int) -> None:
        self.scripts.pop(script).unload()

    def post(self, message: Any, script: int = 0, size: int = 0) -> None:
        data = bytearray()
        while len(data) < size:
            part = os.read(DATA_DESCRIPTOR, size - len(data))
            if not part:
                raise EOFError
            data += part
        self.scripts[script].post(message, bytes(data) if size else None)

    def compile(self, under: str, files: "dict[str, str]", external: str) -> Any:
        diagnostics: list[Any] = []
        compiler = frida.Compiler()
        compiler.on("diagnostics", lambda some: diagnostics.extend(some))
        with tempfile.TemporaryDirectory(prefix="tracepin-script-", dir=under) as project:
            for name, text in files.items():
                with open(os.path.join(project, name), "w", encoding="utf-8") as file:
                    file.write(text)
            try:
                bundle = compiler.build("entry.ts", project_root=project, externals=[external])
            except frida.InvalidArgumentError:
                if not diagnostics:
                    raise
                bundle = None
            return {"project": os.path.realpath(project), "bundle": bundle, "diagnostics": diagnostics}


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
            emit("done", result=getattr(helper, request.pop("verb"))(**request))
        except Exception as error:  # noqa: BLE001 - every failure is the host's to report
            emit("failed", message=str(error))
        signal.alarm(0)
    # Python's own exit could close the session first.
    os._exit(0)


if __name__ == "__main__":
    main()
