import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { stateOf, statusOf } from "../../support/process.js";
import { Started, startTracepin, tracepin, until } from "../../support/tracepin.js";
import { CHARGED, gdb, inEachFrame, orders, printed, startGdb, TRACEPIN } from "./support.js";

const connect = (target: string) => `target remote | ${TRACEPIN} gdbserver ${target}`;
const waitingOrders = () => new Started([orders(), "3", "wait"]).printed("ready");
const COLLECT_DUE = `trace ${CHARGED}\nactions\ncollect due\nend`;

/** A command that makes GDB wait at its prompt, until `open` is called. */
function gate() {
  const path = join(scratchDirectory(), "open");
  const command = `echo at gate\\n\nshell while [ ! -e ${path} -a -d /proc/$PPID ]; do sleep 0.05; done`;
  return { command, open: () => writeFileSync(path, "") };
}

test("an attached process runs on at GDB's prompt, refuses writes, and is left as it was", async () => {
  const program = await waitingOrders();
  const before = stateOf(program.pid);
  const { command, open } = gate();
  const session = startGdb(
    `${connect(`-p ${program.pid}`)}
    ${COLLECT_DUE}
    ftrace *tax+1
    tstart
    ${command}
    tstop
    ${inEachFrame()}
    maintenance flush dcache
    printf "total = %ld\\n", total
    tfind 0
    printf "first = %d\\n", $tracepoint
    tfind none
    set var total = 0`,
  );
  await session.printed("at gate");
  program.send();
  await program.printed("done");
  open();
  const { stdout, stderr } = await session.ended;
  expect(printed(stdout, "due")).toEqual(["0", "12", "24"]);
  expect(printed(stdout, "first")).toEqual(["2"]);
  expect(printed(stdout, "total")).toEqual(["36"]);
  expect(stderr).toContain("can only be read");
  await until(() => stateOf(program.pid).changedCode.length === 0);
  expect(stateOf(program.pid)).toEqual(before);
  program.child.stdin.end();
  expect(await program.ended).toMatchObject({ status: 0, stdout: expect.stringContaining("total 36") });
});

test("Ctrl-C ends a continue", async () => {
  const program = await waitingOrders();
  const script = `${connect(`-p ${program.pid}`)}\n${COLLECT_DUE}\ntstart\nset debug remote on\ncontinue`;
  const session = await startGdb(`${script}\nset debug remote off\ntstop\n${inEachFrame()}`).printed("$vCont;c");
  program.send();
  await program.printed("done");
  session.child.kill("SIGINT");
  const { stdout } = await session.ended;
  expect(stdout).toContain("SIGINT");
  expect(printed(stdout, "due")).toEqual(["0", "12", "24"]);
});

test.each(["GDB", "tracepin"])("a thread at a breakpoint goes on when %s is killed", async (victim) => {
  const program = await waitingOrders();
  const { command, open } = gate();
  const session = startGdb(`target remote | echo server $$ >&2; ${TRACEPIN} gdbserver -p ${program.pid}
    break done
    set debug remote on
    continue
    set debug remote off
    ${command}`);
  await session.printed("$vCont;c");
  // The breakpoint is in place some time after that, so batches are started until one stops.
  const batches = () => program.stdout.split("done").length - 1;
  let started = 0;
  await until(() => {
    if (batches() === started) [started] = [started + 1, program.send()];
    return session.stdout.includes("at gate");
  });
  expect(batches()).toBe(started - 1);
  expect(statusOf(program.pid, "TracerPid")).toBe("0");
  process.kill(victim === "GDB" ? session.pid : Number(/server (\d+)/.exec(session.stderr)![1]), "SIGKILL");
  await until(() => batches() === started && stateOf(program.pid).changedCode.length === 0);
  open();
  program.child.stdin.end();
  expect(await program.ended).toMatchObject({ status: 0, stdout: expect.stringContaining(`total ${36 * started}`) });
});

test("a trace outlives its program, and no thread's count is lost", async () => {
  const { stdout, stderr } = await gdb(`${connect(`-- ${compile("gdb/workers.c")}`)}
    tvariable $sum
    tvariable $when
    trace work if $trace_timestamp > 0
    actions
      teval $sum = $sum + step + 1, $when = $trace_timestamp
    end
    tstart
    continue
    tstop
    tstatus
    print $sum
    print $when
    continue`);
  const minutesAgo = (Date.now() - Number(printed(stdout, "$2")[0]) / 1000) / 60_000;
  expect(Math.abs(minutesAgo)).toBeLessThan(10);
  expect(stderr).toContain("has exited with status 0");
  expect(stdout).toContain("Collected 20000 trace frames.");
  expect(printed(stdout, "$1")).toEqual([String((4 * 5000 * 5001) / 2)]);
  expect(stdout).toContain("exited normally");
});

test("a pending tracepoint follows its library, a probe's semaphore is raised, and tstart is silent", async () => {
  const [program, library] = [compile("gdb/late.c"), compile("gdb/tax.c", "gcc -g -shared -fPIC", "libtax.so")];
  const { stdout, stderr } = await gdb(
    `set breakpoint pending on
    ${connect(`-- ${program} ${library}`)}
    trace tax
    actions
      collect amount
    end
    trace -probe-stap shop:sale
    actions
      collect round
    end
    break done
    tstart
    continue
    tstop
    ${inEachFrame('printf "at = %d\\n", $tracepoint\nif $tracepoint == 2\ntdump\nend')}
    kill`,
    program,
  );
  expect(printed(stdout, "at")).toEqual(["1", "2", "1", "2"]);
  expect(printed(stdout, "round")).toEqual(["1", "2"]);
  expect(stderr).not.toMatch(/tracing process|tracepin:/);
});

test("a launched program's data can be assigned to, and its code cannot", async () => {
  const program = orders();
  const script = `${connect(`-- ${program} 1`)}\nbreak done\nset var total = 7\ncontinue\nprint total\nset var *(char *) main = 0`;
  const { stdout, stderr } = await startGdb(script, program).ended;
  expect(printed(stdout, "$1")).toEqual(["7"]);
  expect(stderr).toContain("is not in the program's writable data");
});

test("a launched program that a signal kills is not said to have exited", async () => {
  const { stdout } = await gdb(`${connect("-- /bin/sh -c 'kill -USR1 $$'")}\ncontinue`);
  expect(stdout).toContain("terminated with signal SIGUSR1");
});

test("a program whose name starts like the loader's has breakpoints", async () => {
  const program = compile("gdb/workers.c", "gcc -g -pthread", "ld-workers");
  const { stdout } = await gdb(`${connect(`-- ${program}`)}\nbreak done\ncontinue`);
  expect(stdout).toContain("Breakpoint 1, done ()");
});

test("bad packets get error replies, and the process is not touched", async () => {
  const program = await waitingOrders();
  const before = stateOf(program.pid);
  const frame = (payload: string) =>
    `$${payload}#${Buffer.of(Buffer.from(payload).reduce((sum, byte) => sum + byte, 0)).toString("hex")}`;
  const bad = [
    "mzz",
    "m0,1",
    "M1000,1:00",
    "QTDP:1:10:E:0:0",
    "QTDP:1:10:E:0:0:X3,210000",
    "QTFrame:x",
    "Z0,10,1",
    "s",
  ];
  const server = startTracepin(["gdbserver", "-p", program.pid]);
  server.send(`$qC#00${[...bad, "m".repeat(40_000), "qNoSuchThing", "k"].map(frame).join("")}`);
  const { status, stdout } = await server.ended;
  expect(stdout).toMatch(new RegExp(`^-(\\+\\$E\\d\\d#..){${bad.length + 1}}\\+\\$#00\\+$`));
  expect(status).toBe(0);
  expect(stateOf(program.pid)).toEqual(before);
});

test("it takes just one target", () => {
  expect(tracepin(["gdbserver", "-p", 1, "--trace", "x"])).toMatchObject({ status: 2, stdout: "" });
});
