// An ordinary process is traced with no flag, wherever it is. The agent may refuse one, but must say why and do no harm.

import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, existsSync, readdirSync, rmSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { describe, expect, onTestFailed, onTestFinished, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { changedCode, statusOf } from "../../support/process.js";
import { CLI, readTrace, Started, until, valuesOf } from "../../support/tracepin.js";
import { readLcov } from "../../tools/cover/support.js";
import { END_OF_ROUND, finish, leave, makeRound, newOutputPath, plugin, READY, start, untraced } from "./support.js";

const REFUSED = 1;
/** A run that hangs is a failure too, and need not take long to show it. */
const PATIENCE = { timeout: 20_000 };

const RECORD = ["record", "-e", "work collect *number"];
const UNHARMED = { status: 0, stdout: `${READY}22\n${END_OF_ROUND}24\n${END_OF_ROUND}`, stderr: "" };

const AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
/** Docker grants this capability too. With it tracepin can read its own files, wherever they are. */
const WITH_FILE_ACCESS = ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"];

const WITHOUT_CAPABILITIES = ["setpriv", "--securebits=+noroot", "--inh-caps=-all"];

function program(flags = "") {
  const path = compile("harm/places.c", `gcc -O2 -g -pthread ${flags}`.trim());
  for (const directory of [dirname(path), dirname(dirname(path))]) chmodSync(directory, 0o755);
  return path;
}

const inContainer = () => [...AS_NOBODY, ...WITH_FILE_ACCESS, program(), "docker", "--"];

interface Place {
  command: () => string[];
  /** What a refusal by the agent must name. */
  cause: RegExp;
  /** What tracepin itself runs under. */
  wrapper?: () => string[];
  node?: string;
}

const WRITE_EXECUTE = /MDWE|MemoryDenyWriteExecute|seccomp/;

const PLACES: Record<string, Place> = {
  "that has used dlmopen": { command: () => [program(), "dlmopen", plugin()], cause: /dlmopen|namespace/ },
  "with 8 MB of thread-locals": { command: () => [program("-DTHREAD_LOCALS=8*MB"), "threads"], cause: /thread-local/ },
  "under ThreadSanitizer": { command: () => [program("-fsanitize=thread"), "threads"], cause: /sanitizer/i },
  "under AddressSanitizer": { command: () => [program("-fsanitize=address"), "threads"], cause: /sanitizer/i },
  "in an empty chroot": { command: () => [program(), "chroot"], cause: /chroot|root directory/ },
  "that may start no thread": { command: () => [...AS_NOBODY, program(), "thread_limit"], cause: /limit|NPROC/ },
  "with under 1 MB of address space to spare": { command: () => [program(), "at_soft_limit"], cause: /address.space/ },
  "20 MB under its hard limit": { command: () => [program(), "near_hard_limit"], cause: /address.space/ },
  "with an io_uring polling thread": { command: () => [program(), "io_uring"], cause: /io_uring/ },
  "under PR_SET_MDWE": { command: () => [program(), "mdwe"], cause: WRITE_EXECUTE },
  "under systemd's filter against writable code": { command: () => [program(), "systemd"], cause: WRITE_EXECUTE },
  "of another user under Docker's filter, from outside": {
    command: () => [...AS_NOBODY, program(), "docker"],
    cause: /seccomp/,
  },
  "under Docker's filter, from inside": {
    command: () => [...AS_NOBODY, program(), "docker"],
    cause: /seccomp/,
    wrapper: inContainer,
  },
  "whose filter kills on calls that tracing does not need": {
    command: () => [program(), "kill_unneeded"],
    cause: /seccomp/,
  },
};

function startUnder(wrapper: string[], args: (string | number)[], node = process.execPath) {
  return new Started([...wrapper, node, CLI, ...args.map(String)], { cwd: scratchDirectory() });
}

/** An engine that hangs outlives tracepin, and keeps the program's threads from being reaped. */
function killHoldersOf({ pid, child }: Started) {
  if (child.exitCode !== null || child.signalCode !== null || !existsSync(`/proc/${pid}`)) return;
  const holders = readdirSync(`/proc/${pid}/task`).map((tid) => Number(statusOf(Number(tid), "TracerPid")));
  for (const holder of new Set(holders)) if (holder !== 0) process.kill(holder, "SIGKILL");
}

/** The first round is traced, unless tracepin refuses, and the second comes after the run. */
async function visit({ command, wrapper, node }: Omit<Place, "cause">, args: string[]) {
  const running = await start(command());
  onTestFailed(() => killHoldersOf(running));
  const file = newOutputPath();
  const run = startUnder(wrapper?.() ?? [], [...args, "-o", file, "-p", running.pid], node);
  const isTracing = () => /^tracing /m.test(run.stderr);
  await until(() => isTracing() || run.child.exitCode !== null || run.child.signalCode !== null);

  await makeRound(running);
  const ended = await leave(run);
  await makeRound(running);

  expect({ stdout: running.stdout, stderr: running.stderr }).toEqual({ stdout: UNHARMED.stdout, stderr: "" });
  expect(statusOf(running.pid, "TracerPid")).toBe("0");
  expect(changedCode(running.pid)).toEqual([]);
  expect(await finish(running)).toEqual(UNHARMED);
  return { ...ended, file, wasTracing: isTracing() };
}

function expectTraced({ status, stderr, file }: Awaited<ReturnType<typeof visit>>) {
  expect(status, stderr).toBe(0);
  expect(valuesOf(readTrace(file).snapshots, "*number")).toEqual([11]);
}

function expectRefused({ status, stderr, wasTracing }: Awaited<ReturnType<typeof visit>>, cause: RegExp) {
  expect({ status, stderr, wasTracing }).toEqual({
    status: REFUSED,
    stderr: expect.stringMatching(cause),
    wasTracing: false,
  });
  expect(stderr).not.toContain("internal error");
}

describe.each(Object.entries(PLACES))("a process %s", (_, place) => {
  test("runs untraced", () => {
    expect(untraced(place.command(), 2)).toEqual(UNHARMED);
  });

  test("is traced with no flag", PATIENCE, async () => {
    expectTraced(await visit(place, RECORD));
  });

  test("is traced by the agent, or refused with the cause", PATIENCE, async () => {
    const run = await visit(place, [...RECORD, "--agent"]);

    if (run.wasTracing) expectTraced(run);
    else expectRefused(run, place.cause);
  });
});

test("the host makes the ptrace calls itself where the guardian may not, as under Yama", PATIENCE, async () => {
  // /tmp may be mounted so that a file's capabilities do not count.
  const node = resolve("build", `node-${process.pid}`);
  copyFileSync(process.execPath, node);
  onTestFinished(() => rmSync(node));
  const place = { command: () => [program(), "threads"], wrapper: () => WITHOUT_CAPABILITIES, node };
  expectRefused(await visit(place, RECORD), /permi/);

  execFileSync("setcap", ["cap_sys_ptrace=ep", node]);

  expectTraced(await visit(place, RECORD));
});

test.each(["mdwe", "systemd"])("cover works where %s forbids writable code", PATIENCE, async (name) => {
  const { status, stderr, file } = await visit({ command: () => [program(), name] }, ["cover"]);

  expect(status, stderr).toBe(0);
  expect(stderr).not.toContain("warning");
  expect(Object.fromEntries(readLcov(file)["places.c"].functions)).toMatchObject({ work: true, run_child: false });
});

test.each(["", "-static"])("a program is launched under Docker's filter, built with '%s'", PATIENCE, async (flags) => {
  const file = newOutputPath();
  const run = startUnder(inContainer(), [...RECORD, "-o", file, "--", program(flags), "threads"]);

  run.send("\n\n");

  expect(await finish(run), run.stderr).toMatchObject({ status: 0, stdout: UNHARMED.stdout });
  expect(valuesOf(readTrace(file).snapshots, "*number")).toEqual([11, 12]);
});

test("a process at a hard limit that tracepin may not raise is refused", PATIENCE, async () => {
  const command = () => [program(), "at_hard_limit"];
  const wrapper = () => ["setpriv", "--bounding-set=-sys_resource"];

  expectRefused(await visit({ command, wrapper }, RECORD), /address space[^]*CAP_SYS_RESOURCE/);
});

describe("a process whose filter kills on mmap", () => {
  const command = () => [program(), "kill_mmap"];

  test("runs untraced", () => {
    expect(untraced(command(), 2)).toEqual(UNHARMED);
  });

  test.each([[[]], [["--force"]], [["--agent"]], [["--agent", "--force"]]])(
    "is refused with the call's name, given %j",
    PATIENCE,
    async (flags) => expectRefused(await visit({ command }, [...RECORD, ...flags]), /\bmmap\b/),
  );
});
