// A signal handler sees what it would see untraced, and nothing of tracepin's.

import { constants } from "node:os";
import { describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { infoOf, readTrace, valuesOf } from "../../support/tracepin.js";
import { attach, END_OF_ROUND, finish, leave, makeRound, plugin, READY, start, untraced, WAYS_IN } from "./support.js";

const command = (name: string) => [compile("harm/handlers.c"), name, plugin()];
const printing = (lines: string[]) => ({ status: 0, stdout: `${READY}${lines.join("\n")}\n` });

function mask(...names: string[]) {
  const bitOf = (name: string) => 1 << (constants.signals[`SIG${name}` as NodeJS.Signals] - 1);
  return names.reduce((bits, name) => bits | bitOf(name), 0).toString(16);
}

/** The offset of the faulting instruction, by the lengths of those before it, and how much they have pushed. */
const FAULTS = { first: [0, 0], later: [2, 0], call: [3, 8], division: [4, 0], global: [2, 0] };
/** After a retry, a skip and a redirection. */
const RESULTS = [42, 7, -1];

const MASKS = {
  raise: [mask("HUP", "USR1", "TRAP", "SEGV"), mask("HUP")],
  nodefer: [mask("HUP"), mask("HUP")],
  sigsuspend: [mask("INT", "USR1", "TRAP", "SEGV"), mask("HUP", "USR1")],
  "sigsuspend that blocks": [mask("TRAP", "SEGV"), mask("USR2")],
  "ppoll that unblocks": [mask(), mask("USR2", "TRAP", "SEGV")],
};

const FAULT_SIGNALS = mask("TRAP", "BUS", "SEGV");
const heirs = (state: string) => printing(["fork", "spawn", "exec"].map((how) => `${how}: ${state}`));
const CAUGHT = printing(["1001", "caught its own fault", "2001"]);

const OUTCOMES = {
  faults: printing(
    Object.entries(FAULTS).flatMap(([name, [pc, sp]]) =>
      RESULTS.map((result) => `${name}: pc +${pc}, sp -${sp}, true address, result ${result}`),
    ),
  ),
  samples: {
    status: 0,
    stdout: expect.stringMatching(/^ready\n0 foreign pcs, 0 foreign sps, 0 broken backtraces\n\d+ calls\n$/),
  },
  masks: printing(
    Object.entries(MASKS).map(
      ([how, [inside, outside]]) => `${how}: inside ${inside}, saved ${outside}, after ${outside}`,
    ),
  ),
  library: CAUGHT,
  generated: CAUGHT,
  ignored: heirs(`ignored ${FAULT_SIGNALS}, blocked 0`),
  blocked: heirs(`ignored 0, blocked ${FAULT_SIGNALS}`),
};

const HITS = {
  "a jump": ["record", "--method=jump", "-e", "hot collect n"],
  "a bad pointer": ["record", "--method=jump", "-e", "hot collect n, *pointer"],
  "a trap": ["record", "--method=trap", "-e", "hot collect n"],
};
/** Those that raise a signal of tracepin's own. */
const SIGNALLING = ["a bad pointer", "a trap"] as const;

const numbersIn = (file: string) => valuesOf(readTrace(file).snapshots, "n");

test.each(Object.entries(OUTCOMES))("the case %s passes untraced", (name, outcome) => {
  expect(untraced(command(name))).toMatchObject(outcome);
});

describe.each(Object.entries(WAYS_IN))("%s", (_, trace) => {
  test.each(["jump", "trap"])(
    "a fault under a %s has its true pc, may be retried, skipped or redirected, and makes one hit",
    async (method) => {
      const names = Object.keys(FAULTS).map((name) => `fault_${name}`);
      const tracepoints = [...names, "recover"].flatMap((name) => ["-e", `${name} collect $rax`]);

      const run = await trace(["record", "--method", method, ...tracepoints], command("faults"));

      expect(run).toMatchObject(OUTCOMES.faults);
      expect(infoOf(run.file).tracepoints.map(({ hits }) => hits)).toEqual([
        ...names.map(() => RESULTS.length),
        names.length,
      ]);
    },
  );

  test("a fault on a global has its true pc where nothing else that is displaced could fault", async () => {
    const run = await trace(["record", "-e", "fault_global collect $rax"], command("faults"));

    expect(run).toMatchObject(OUTCOMES.faults);
    expect(infoOf(run.file).tracepoints[0].hits).toBe(RESULTS.length);
  });

  test.each(Object.entries(HITS))(
    "a timer's signal during %s sees a pc in a module, its own stack and a whole backtrace",
    async (_, args) => {
      const run = await trace([...args, "--on-full=wait"], command("samples"));

      expect(run).toMatchObject(OUTCOMES.samples);
      expect(run.stdout).toContain(`\n${infoOf(run.file).tracepoints[0].hits} calls\n`);
    },
  );

  test.each(SIGNALLING)("a handler that meets %s has the mask that it has untraced", async (hit) => {
    const run = await trace(HITS[hit], command("masks"));

    expect(run).toMatchObject(OUTCOMES.masks);
    expect(numbersIn(run.file)).toEqual(Object.keys(MASKS).map(() => 0));
  });

  test("a handler set by generated code gets only the program's own fault", async () => {
    const run = await trace(HITS["a bad pointer"], command("generated"));

    expect(run).toMatchObject(OUTCOMES.generated);
    expect(numbersIn(run.file)).toEqual([1, 2]);
  });

  describe.each(SIGNALLING)("with %s", (hit) => {
    test.each([
      ["a handler set by a late library's raw system call gets only the program's own fault", "library"],
      ["an ignored SIGSEGV, SIGBUS and SIGTRAP stay ignored across exec", "ignored"],
      ["a blocked SIGSEGV, SIGBUS and SIGTRAP stay blocked across exec", "blocked"],
    ] as const)("%s", async (_, name) => {
      const run = await trace(HITS[hit], command(name));

      expect(run).toMatchObject(OUTCOMES[name]);
      expect(numbersIn(run.file)).toEqual([1, 2]);
    });
  });
});

test("the hook that gives a child its guard back leaves a thread alone that has just changed its fs base", async () => {
  const run = await WAYS_IN.launched(["record", "-e", "lend"], [compile("harm/fs_base.c")]);

  expect(run).toMatchObject({ status: 0, stdout: READY });
});

describe("a handler's return undoes what it did to SIGTRAP's bit of the mask", () => {
  const TRAP = ["record", "--method=trap", "-e", "handle"];

  test("while traps are placed", async () => {
    const run = await WAYS_IN.launched(TRAP, [compile("harm/handler_masks.c")]);

    expect(run).toMatchObject(printing(["SIGTRAP is open", "SIGTRAP is blocked"]));
  });

  test.each(["open", "blocked"])("if the run ends in the handler, and SIGTRAP was %s", async (state) => {
    const program = await start([compile("harm/handler_masks.c"), state]);
    const run = await attach(TRAP, program);
    await makeRound(program);
    await leave(run);

    expect(await finish(program)).toMatchObject(printing([`${END_OF_ROUND}SIGTRAP is ${state}`]));
  });
});
