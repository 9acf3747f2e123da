import { execFileSync } from "node:child_process";
import { closeSync, constants, openSync, readdirSync, readFileSync, readSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { FridaHelper } from "../../host/agent/helper/frida-helper.js";
import { installedHelpers } from "../../host/agent/helper/install.js";
import { holdsFrida } from "../../host/process/refusals.js";
import { scratchDirectory } from "../support/compile.js";
import { startProgram } from "../support/process.js";
import { Started, until } from "../support/tracepin.js";

const ECHO = "recv((message) => send({ echo: message, pid: Process.id }));";
const ELF_ENTRY_FIELD = 24;
const hook = readFileSync("/lib64/ld-linux-x86-64.so.2").readUInt32LE(ELF_ENTRY_FIELD);

test("a helper is installed", () => {
  expect(installedHelpers()).not.toEqual([]);
});

describe.each(installedHelpers())("the helper over the $kind", (program) => {
  test("attaches, loads a script, carries messages both ways, and leaves", async () => {
    const target = await startProgram("target/stepper.c");
    const helper = new FridaHelper(program);

    expect(await helper.ready).toBe("17.26.2");
    await expect(helper.request({ verb: "attach", pid: 4194305, hook })).rejects.toThrow(/unable to find process/i);
    await helper.request({ verb: "attach", pid: target.pid, hook });
    await helper.request({ verb: "load", source: ECHO });
    expect(await helper.ask({ text: "größe\n" })).toEqual({ echo: { text: "größe\n" }, pid: target.pid });
    helper.close();
    await until(() => !holdsFrida(target.pid));
  });

  test("borrows no thread once it is in", async () => {
    const target = await startProgram("target/stepper.c");
    const log = join(scratchDirectory(), "calls");
    const strace = ["strace", "--follow-forks", "--trace=ptrace,exit_group", "--output", log];
    const helper = new FridaHelper({ ...program, command: [...strace, ...program.command] });
    const calls = () => readFileSync(log, "utf8");
    const seizures = () => calls().match(/PTRACE_SEIZE/g)!.length;

    await helper.request({ verb: "attach", pid: target.pid, hook });
    await helper.request({ verb: "load", source: ECHO });
    const before = seizures();
    expect(holdsFrida(target.pid)).toBe(true);
    helper.close();

    await until(() => calls().includes("exit_group") && !holdsFrida(target.pid));
    expect(seizures()).toBe(before);
  });

  test("is refused the thread by which it came in, when the program has ended", async () => {
    const target = await new Started(["sh", "-c", "echo ready; read line; exec cat"]).printed("ready");
    const log = join(scratchDirectory(), "calls");
    const strace = ["strace", "--follow-forks", "--trace=ptrace,seccomp", "--output", log];
    const helper = new FridaHelper({ ...program, command: [...strace, ...program.command] });
    await helper.request({ verb: "attach", pid: target.pid, hook });
    const helperId = parseInt(readFileSync(log, "utf8").match(/^.*seccomp\(.*$/m)![0]);

    for (const thread of readdirSync(`/proc/${helperId}/task`))
      expect(readFileSync(`/proc/${helperId}/task/${thread}/status`, "utf8")).toMatch(/^Seccomp:\s+2$/m);
    // After an exec the id is still there to be seized, as a stranger's would be.
    target.child.stdin.write("\n");
    const afterwards = () => readFileSync(log, "utf8").split("seccomp(")[1]!;
    await until(() => /PTRACE_SEIZE.*\n/.test(afterwards()));
    expect(afterwards()).toMatch(/PTRACE_SEIZE.*ESRCH/);
    helper.close();
  });

  test("holds the door's lifeline after a failed attach, until it exits", async () => {
    const lifeline = join(scratchDirectory(), "lifeline");
    execFileSync("mkfifo", [lifeline]);
    const door = openSync(lifeline, constants.O_RDONLY | constants.O_NONBLOCK);
    const read = () => readSync(door, Buffer.alloc(2));
    const helper = new FridaHelper(program);
    await helper.request({ verb: "hold", lifeline });
    await expect(helper.request({ verb: "attach", pid: 4194305, hook })).rejects.toThrow();

    expect(read()).toBe(1);
    expect(read).toThrow(expect.objectContaining({ code: "EAGAIN" }));
    helper.close();
    await until(() => helper.lost !== undefined);
    expect(read()).toBe(0);
    closeSync(door);
  });

  test("ends itself when a request is stuck", async () => {
    const target = await startProgram("target/stepper.c");
    const helper = new FridaHelper(program);
    await helper.request({ verb: "attach", pid: target.pid, hook });

    await expect(helper.request({ verb: "load", source: "for (;;) Thread.sleep(1);" })).rejects.toThrow(/was stuck/);
  });

  test("connects to nothing but its own port, and starts no daemon", async () => {
    const log = join(scratchDirectory(), "calls");
    const strace = ["strace", "--follow-forks", "--trace=connect,execve,getsockname", "--output", log];
    const helper = new FridaHelper({ ...program, command: [...strace, ...program.command] });

    // Looking for a process is what makes Frida look for devices.
    await expect(helper.request({ verb: "attach", pid: 4194305, hook })).rejects.toThrow();
    helper.close();
    const calls = () => readFileSync(log, "utf8");
    await until(() => new RegExp(`^${parseInt(calls())} +\\+\\+\\+ exited`, "m").test(calls()));

    const ownPort = /getsockname\(\d+, \{sa_family=AF_INET, sin_port=htons\((\d+)\)/.exec(calls())![1];
    const connections = Array.from(calls().matchAll(/connect\(\d+, \{(.*?)\}/g), ([, address]) => address);
    expect(new Set(connections)).toEqual(
      new Set([`sa_family=AF_INET, sin_port=htons(${ownPort}), sin_addr=inet_addr("127.0.0.1")`]),
    );
    expect(calls().match(/execve\(/g)).toHaveLength(1);
  });
});
