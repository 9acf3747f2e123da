// A blocked system call ends as it would have, and when it would have, though tracepin comes or goes meanwhile.

import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import type { Started } from "../../support/tracepin.js";
import { attach, finish, leave, sideBySide, start } from "./support.js";

const { EAGAIN, ETIMEDOUT } = constants.errno;
const TRANSFERRED = 2 * 1024 * 1024;

// prettier-ignore
const RESULTS = {
  write: TRANSFERRED, writev: TRANSFERRED, send: TRANSFERRED, sendmsg: TRANSFERRED, sendfile: TRANSFERRED,
  sendmmsg: TRANSFERRED, splice: TRANSFERRED, MSG_WAITALL: TRANSFERRED, epoll_wait: 0, inline_epoll_wait: 0,
  epoll_pwait2: 0, sigtimedwait: -EAGAIN, semtimedop: -EAGAIN, SO_RCVTIMEO: -EAGAIN, nanosleep: 0, poll: 0,
  futex: -ETIMEDOUT,
};
const CALLS = Object.keys(RESULTS);

/** A timeout that starts again is late by at least this. */
const WELL_INTO_MS = 2000;
/** The kernel's timer wheel, which SO_RCVTIMEO uses, may itself be late by an eighth. */
const latestFor = (waitMs: number) => waitMs * 1.125 + 500;
/** Two readings of the clock are each rounded, and a timeout in jiffies may start within one. */
const EARLY_MS = 10;
/** A busy machine may need the longer wait for tracepin to come and go in. */
const WAITS_MS = { usual: 6000, longer: 20_000 };

const RECORD = ["record", "-e", "now_in_milliseconds collect $rax"];

const startBlocked = (waitMs: number, calls: string[]) => start([compile("harm/blocked.c"), `${waitMs}`, ...calls]);

function endingsIn(stdout: string) {
  const lines = stdout.matchAll(/^(\w+) (-?\d+) (\d+)$/gm);
  return Array.from(lines, ([, call, result, ms]) => ({ call, result: Number(result), ms: Number(ms) }));
}

/** What happens around the calls, which `begin` starts. It gives the exit status of tracepin, if there is one. */
type Visit = (programs: Started[], begin: () => Promise<void>) => Promise<number | string>;

const VISITS: Record<string, Visit> = {
  async untraced(_, begin) {
    await begin();
    return 0;
  },
  async "attached and left"(programs, begin) {
    await begin();
    return (await leave(await attach(RECORD, ...programs))).status;
  },
  async "begun under traps, and left"(programs, begin) {
    const run = await attach([...RECORD, "--method=trap"], ...programs);
    await begin();
    return (await leave(run)).status;
  },
};

async function observe(visit: Visit, waitMs: number) {
  const groups = [CALLS, ...CALLS.map((call) => [call])];
  const programs = await Promise.all(groups.map((calls) => startBlocked(waitMs, calls)));
  let begun = 0;
  const status = await visit(programs, async () => {
    begun = performance.now();
    for (const program of programs) program.send();
    await sleep(WELL_INTO_MS * (waitMs / WAITS_MS.usual));
  });
  const wasInTime = performance.now() - begun < waitMs;
  const [together, ...alone] = await Promise.all(programs.map(finish));
  return { status, waitMs, wasInTime, together, alone };
}

async function observeInTime(visit: Visit) {
  const observed = await observe(visit, WAITS_MS.usual);
  return observed.wasInTime ? observed : observe(visit, WAITS_MS.longer);
}

const observed = sideBySide(VISITS, observeInTime);

describe.each(Object.keys(VISITS))("%s", (name) => {
  test("all was over while the calls still blocked", async () => {
    expect(await observed(name)).toMatchObject({ status: 0, wasInTime: true });
  });

  describe.each(["the only thread", "one of several threads"])("in %s", (threads) => {
    test.each(Object.entries(RESULTS))("%s gives %i, on time", async (call, result) => {
      const { waitMs, together, alone } = await observed(name);
      const { status, stdout, stderr } = threads === "the only thread" ? alone[CALLS.indexOf(call)] : together;
      const ending = endingsIn(stdout).find((it) => it.call === call);

      expect({ status, stderr, ...ending }).toMatchObject({ status: 0, stderr: "", result });
      expect(ending!.ms).toBeGreaterThan(waitMs - EARLY_MS);
      expect(ending!.ms).toBeLessThan(latestFor(waitMs));
    });
  });
});

describe.each([
  ["reads of /dev/zero by the only thread", ["zeros"]],
  ["reads of /dev/zero by two of three threads", ["zeros", "zeros"]],
  ["copies between files", ["copy_file_range", "sendfile_to_file"]],
])("%s", (_, calls) => {
  test.each([0, 2])("are never short, through %i runs", async (runs) => {
    const program = await startBlocked(0, calls);
    program.send();

    for (let run = 0; run < runs; run++) expect((await leave(await attach(RECORD, program))).status).toBe(0);

    const { status, stdout } = await finish(program);
    expect(status).toBe(0);
    expect(endingsIn(stdout)).toMatchObject(calls.map(() => ({ result: 0 })));
  });
});
