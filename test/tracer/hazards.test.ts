import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { stateOf } from "../support/process.js";
import { attachTo, record, Started, valuesOf } from "../support/tracepin.js";

const program = () => compile("target/hazards.cpp", "g++ -O2 -g -pthread -fnon-call-exceptions");

const HAZARDS = [
  ["a main thread that ends before the others", "main_thread_exit", "exited"],
  ["a new user namespace", "user_namespace", "exited"],
  ["a seccomp filter that allows next to nothing", "seccomp", "seccomp"],
  ["such a filter in a child that has traps", "seccomp_in_child", "exited"],
  ["an exception thrown from a fault in a displaced instruction", "throw_from_fault", "exited"],
  ["unwinding from a handler that runs as its signal is unblocked", "throw_on_unblocking", "exited"],
  ["a SIGBUS that is sent, blocked and waited for", "wait_for_sent_fault", "exited"],
  ["a handler that leaves hits by longjmp", "longjmp_out_of_hits", "exited"],
];

const cases = HAZARDS.flatMap(([name, hazard, stop]) =>
  ["--no-agent", "--agent"].map((route) => [name, route, hazard, stop]),
);

test.each(cases)("%s goes as it does untraced, with %s", (_, route, hazard, stop) => {
  const { status, stdout } = spawnSync(program(), [hazard], { encoding: "utf8" });

  const run = record(
    ["work if n > 0", "first_word"],
    [program(), hazard],
    hazard === "seccomp_in_child" ? [route, "--method=trap"] : [route],
  );

  expect(status).toBe(0);
  expect(run).toMatchObject({ status, stdout, info: { stop, lost: 0 } });
  expect(valuesOf(run.snapshots, "n").filter(Boolean)).toEqual([1]);
});

test("children forked while Frida comes and goes can load libraries, and an ignored SIGSEGV stays ignored", async () => {
  const forking = await new Started([program(), "fork_and_load"]).printed("ready");
  const before = stateOf(forking.pid);
  for (let round = 0; round < 3; round++)
    await (
      await attachTo(forking.pid, "work", ["--agent", "--duration", "10ms"])
    ).ended;
  expect(stateOf(forking.pid)).toEqual(before);
  forking.child.stdin.end();
  expect(await forking.ended).toMatchObject({ status: 0, stdout: "ready\n" });
});
