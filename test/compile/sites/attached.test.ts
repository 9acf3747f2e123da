import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { changedCode } from "../../support/process.js";
import { attachTo, readTrace, Started, until } from "../../support/tracepin.js";

test("a run joins a blocked call, follows a restart and a later library, and leaves no mark", async () => {
  const plugin = compile("events/plugin.c", "gcc -O2 -shared -fPIC", "plugin.so");
  const program = await new Started([compile("events/waiter.c"), plugin]).printed("ready");
  const isReading = () => until(() => readFileSync(`/proc/${program.pid}/syscall`, "utf8").startsWith("0 0x0 "));
  const feed = async (byte: string, answer: string) => {
    program.send(byte);
    await program.printed(answer);
    await isReading();
  };
  await isReading();

  const tracepoints = [
    "syscall:read%return if fd == 0",
    "usdt:greeted",
    "syscall:getpgid",
    "plt:plugin.so!sysconf%return",
  ];
  const tracing = await attachTo(program.pid, tracepoints, ["--pending"]);
  await feed("a", "got a 1");
  program.child.kill("SIGUSR1");
  await program.printed("signal");
  await feed("b", "got b 1");
  tracing.child.kill("SIGINT");
  expect(await tracing.ended).toMatchObject({ status: 0, stderr: expect.not.stringContaining("warning") });

  const inPlugin = (byte: string) => [
    { $arg0: byte.charCodeAt(0) },
    { $syscall: "getpgid", pid: 0 },
    { $retval: 4096 },
  ];
  expect(readTrace(tracing.file).snapshots.map(({ values }) => values)).toMatchObject([
    { buf: "a", $retval: 1, $duration: null },
    ...inPlugin("a"),
    { buf: "b", $retval: 1, $duration: expect.any(Number) },
    ...inPlugin("b"),
  ]);
  expect(changedCode(program.pid)).toEqual([]);
  await feed("c", "got c 0");
});
