import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { buildGo } from "../../symbols/support/go.js";
import { gdb, GDBSERVER, orders, printed, TRACEPIN } from "./support.js";

const OURS = `${TRACEPIN} gdbserver --`;

test("next, step and finish end where gdbserver's do, through a lazily bound call too", async () => {
  const program = orders("-O0 -fcf-protection -Wl,-z,lazy");
  const commands = ["next", "step", "next", "finish", "next", "next"];
  const [ours, theirs] = await Promise.all(
    [OURS, GDBSERVER].map(async (server) => {
      const steps = commands.map((command) => `${command}\nprintf "pc = %ld\\n", (char *) $pc - (char *) charge`);
      const opening = `target remote | ${server} ${program} 2\nbreak charge if order->id == 1\ncontinue\ndelete`;
      return (await gdb([opening, ...steps, "print due"].join("\n"), program)).stdout;
    }),
  );
  expect(printed(ours, "pc")).toHaveLength(commands.length);
  expect(printed(ours, "pc")).toEqual(printed(theirs, "pc"));
  expect(ours).toContain("tax (amount=10, rate=20)");
  expect(printed(ours, "$2")).toEqual(["12"]);
});

test("stepi takes one instruction within a patch and at a system call, and meets a tracepoint set meanwhile", async () => {
  const program = compile("gdb/steps.c");
  const step = 'stepi\nprintf "state = %d %d\\n", (char *) $pc - (char *) &first, $eax';
  const { stdout } = await gdb(
    `target remote | ${OURS} ${program}
    break *first
    continue
    trace *third
    actions
      collect $rcx
    end
    tstart
    ${Array(5).fill(step).join("\n")}
    tstop
    tfind start
    print $rcx`,
    program,
  );
  const states = printed(stdout, "state").map((state) => state.split(" ").map(Number));
  expect(states.map(([offset]) => offset)).toEqual([2, 4, 6, 11, 13]);
  const SCHED_YIELD = 24;
  expect(states.slice(3).map(([, eax]) => eax)).toEqual([SCHED_YIELD, 0]);
  expect(printed(stdout, "$1")).toEqual(["1"]);
});

test("a step stays with its thread while others wait at the breakpoint, and they all go on afterwards", async () => {
  const program = compile("gdb/workers.c", "gcc -g -pthread");
  const where = 'printf "thread = %lx %ld\\n", $fs_base, step';
  const { stdout } = await gdb(
    `target remote | ${OURS} ${program}
    break work
    continue
    ${["", "stepi", "stepi"].map((command) => `${command}\n${where}`).join("\n")}
    delete
    continue`,
    program,
  );
  const [first, ...later] = printed(stdout, "thread");
  expect(later).toEqual([first, first]);
  expect(stdout).toContain("exited normally");
});

test("in a launched Go program, a step follows its goroutine, and every hit of a breakpoint is counted", async () => {
  const program = buildGo("gdb/workers.go", "-gcflags=-N");
  const { stdout, stderr } = await gdb(
    `target remote | ${OURS} ${program}
    break main.work
    ignore 1 5
    continue
    info breakpoints
    delete
    set $worker = worker
    next
    next
    print product - $worker * 100
    continue`,
    "-iex",
    "set auto-load off",
    program,
  );
  expect(stdout).toContain("already hit 6 times");
  expect(printed(stdout, "$1")).toEqual(["0"]);
  expect(stderr).toContain("total 2100");
});
