// Frida's own Interceptor on the peers' workload. It runs in tracepin's Frida helper, which confines Frida.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { FridaHelper } from "#frida-helper";
import { nanosecondsIn } from "./measure.js";

const CALLS = 1e6;
const LOADER = "/lib64/ld-linux-x86-64.so.2";
const ELF_ENTRY_FIELD = 24;

/** Its fastest kind of callback. It keeps both arguments, though not the time. */
const CALLBACK = `
#include <gum/guminterceptor.h>
extern long count, ring[4096][2];
void onEnter(GumInvocationContext *call)
{
    long *slot = ring[count++ % 4096];
    slot[0] = (long)gum_invocation_context_get_nth_argument(call, 0);
    slot[1] = (long)gum_invocation_context_get_nth_argument(call, 1);
}`;

const IN_C = `
const memory = { count: Memory.alloc(8), ring: Memory.alloc(4096 * 16) };
const callback = new CModule(${JSON.stringify(CALLBACK)}, memory);
const calls = () => memory.count.readLong().toNumber();`;

const ATTACHING = `
Interceptor.attach(DebugSymbol.getFunctionByName("work"), callback);
Interceptor.attach(Module.getGlobalExportByName("exit"), () => {
  send(calls());
  recv("never", () => {}).wait();
});`;

/** Nanoseconds a call of `hot`, the compiled peers/hot.c. `script` defines the `callback`, and a function that gives its `calls`. */
export async function measureInterceptor(hot: string, script = IN_C): Promise<number> {
  const program = spawn(hot, [String(CALLS), "1", "wait"]);
  const stderr = text(program.stderr);
  await once(program, "spawn");
  const helper = await FridaHelper.start();
  try {
    // The loader's entry point never runs again, so Frida's hook there does nothing.
    const hook = readFileSync(LOADER).readUInt32LE(ELF_ENTRY_FIELD);
    await helper.request({ verb: "attach", pid: program.pid!, hook });
    await helper.request({ verb: "load", source: script + ATTACHING });
    const counted = helper.ask({});
    program.stdin.end("\n");
    if ((await counted) !== CALLS) throw new Error("the Interceptor missed calls");
  } finally {
    helper.close();
    program.kill("SIGKILL");
  }
  return nanosecondsIn(await stderr);
}
