// The Frida helper over npm's binding. It runs as a process of its own; protocol.ts describes its messages.

import { once } from "node:events";
import { closeSync, constants, openSync, writeSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { devNull } from "node:os";
import { createInterface } from "node:readline";
import type { Script, Session } from "frida";
import { hostLibrary } from "../../system/host-library.js";
import { libc } from "../../system/libc.js";
import { type HelperEvent, type HelperRequest, FRIDA_VERSION, REQUEST_TIMEOUT_SECONDS } from "./protocol.js";

// Left alone, Frida looks for phones: it connects to adb's port and usbmuxd's socket, and starts a daemon.
const decoy = createServer((connection) => connection.destroy()).listen(0, "127.0.0.1");
await once(decoy, "listening");
const port = (decoy.address() as AddressInfo).port;
Object.assign(process.env, { TMPDIR: devNull, XDG_RUNTIME_DIR: devNull, ADB_SERVER_SOCKET: `tcp:127.0.0.1:${port}` });
const frida = await import("frida");

// If the host has gone, what was begun in the process must still be finished.
process.stdout.on("error", () => undefined);

const alarm = libc.func("unsigned int alarm(unsigned int seconds)");
const forbidPtrace = hostLibrary.func("int forbid_ptrace()");

let lifeline: number | undefined;
let session: Session | undefined;
let script: Script | undefined;

function emit(event: HelperEvent): void {
  process.stdout.write(`${JSON.stringify(event)}\n`);
}

async function obey(request: HelperRequest): Promise<void> {
  switch (request.verb) {
    case "hold":
      lifeline = openSync(request.lifeline, constants.O_WRONLY | constants.O_NONBLOCK);
      return void writeSync(lifeline, "\0");
    case "attach": {
      const quiet = { exitMonitor: false, unwindBroker: false, threadSuspendMonitor: false };
      const hooks = { exceptor: frida.Exceptor.Off, linkerNotifierOffsets: [request.hook] };
      session = await frida.attach(request.pid, { ...hooks, ...quiet });
      if (forbidPtrace() !== 0) throw new Error("it could not give up ptrace");
      if (lifeline !== undefined) closeSync(lifeline);
      return session.detached.connect((reason) => emit({ event: "detached", reason }));
    }
    case "load":
      script = await session!.createScript(request.source);
      script.message.connect((message) => emit({ event: "message", message }));
      return script.load();
    case "post":
      return script!.post(request.message);
  }
}

emit({ event: "ready", version: FRIDA_VERSION });
for await (const line of createInterface({ input: process.stdin })) {
  alarm(REQUEST_TIMEOUT_SECONDS);
  try {
    await obey(JSON.parse(line) as HelperRequest);
    emit({ event: "done" });
  } catch (error) {
    emit({ event: "failed", message: (error as Error).message });
  }
  alarm(0);
}
process.exit();
