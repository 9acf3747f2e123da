// The Frida helper over npm's binding. It runs as a process of its own; protocol.ts describes its messages.

import { once } from "node:events";
import {
  closeSync,
  constants,
  mkdtempSync,
  openSync,
  readSync,
  realpathSync,
  rmSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { devNull } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Script, Session } from "frida";
import { hostLibrary } from "../../system/host-library.js";
import { libc } from "../../system/libc.js";
// prettier-ignore
import {
  type Compiled, DATA_DESCRIPTOR, type Diagnostic, FRIDA_VERSION, type HelperEvent, type HelperRequest, type Project,
  REQUEST_TIMEOUT_SECONDS,
} from "./protocol.js";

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
const scripts = new Map<number, Script>();

function emit(event: HelperEvent): void {
  process.stdout.write(`${JSON.stringify(event)}\n`);
}

function readData(size: number): Buffer {
  const data = Buffer.allocUnsafe(size);
  for (let done = 0, got; done < size; done += got) {
    got = readSync(DATA_DESCRIPTOR, data, done, size - done, null);
    if (got === 0) throw new Error("its data ended");
  }
  return data;
}

async function compile({ under, files, external }: Project): Promise<Compiled> {
  const diagnostics: Diagnostic[] = [];
  const compiler = new frida.Compiler();
  compiler.diagnostics.connect((some) => diagnostics.push(...some));
  const project = realpathSync(mkdtempSync(join(under, "tracepin-script-")));
  try {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);
    const built = compiler.build("entry.ts", { projectRoot: project, externals: [external] });
    const bundle = await built.catch((error: Error) => (diagnostics.length > 0 ? null : Promise.reject(error)));
    return { project, bundle, diagnostics };
  } finally {
    rmSync(project, { recursive: true, force: true });
  }
}

async function obey(request: HelperRequest): Promise<unknown> {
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
    case "load": {
      const { source, script = 0 } = request;
      const loaded = await session!.createScript(source, { runtime: "qjs" });
      scripts.set(script, loaded);
      loaded.message.connect((message) => emit({ event: "message", message, script }));
      return loaded.load();
    }
    case "unload":
      await scripts.get(request.script)!.unload();
      return void scripts.delete(request.script);
    case "post":
      return scripts.get(request.script ?? 0)!.post(request.message, request.size ? readData(request.size) : null);
    case "compile":
      return compile(request);
  }
}

emit({ event: "ready", version: FRIDA_VERSION });
for await (const line of createInterface({ input: process.stdin })) {
  alarm(REQUEST_TIMEOUT_SECONDS);
  try {
    emit({ event: "done", result: await obey(JSON.parse(line) as HelperRequest) });
  } catch (error) {
    emit({ event: "failed", message: (error as Error).message });
  }
  alarm(0);
}
process.exit();
