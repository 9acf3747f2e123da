import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { attach } from "../../host/index.js";
import { compile, PROGRAMS, ROOT, scratchDirectory } from "../support/compile.js";
import { startProgram, stateOf } from "../support/process.js";
import { jsonLines, newTracePath, readTrace, Started, startTracepin, tracepin, until } from "../support/tracepin.js";

const EXAMPLES = join(ROOT, "examples/agent");
const SETTLING = { timeout: 30_000, interval: 5 };
const IMPORTS = 'import { emit, onEnd, setLimits, tracepoint } from "tracepin/agent";';

/** In one step, since a file that is emptied and then filled could be reloaded twice. */
function write(directory: string, name: string, ...lines: string[]) {
  writeFileSync(join(directory, "unsaved"), lines.join("\n"));
  renameSync(join(directory, "unsaved"), join(directory, name));
  return join(directory, name);
}

const valuesIn = (stdout: string) => jsonLines(stdout).map(({ values }) => values);

test("the library attaches a script that emits, removes a tracepoint and evaluates at a hold", async () => {
  const cwd = scratchDirectory();
  const shop = readFileSync(join(ROOT, "examples/shop.c"), "utf8")
    .replace("1 + (int)(id % 7)", "id == 2 ? 200 : 1")
    .replace("    for (long id", '    write(1, "ready", 5);\n    read(0, &argv[0][0], 1);\n    for (long id');
  execFileSync("gcc", ["-O2", "-g", "-w", write(cwd, "shop.c", shop), "-o", "shop"], { cwd });
  const program = await new Started([join(cwd, "shop"), "4"]).printed("ready");
  const session = await attach(program.pid, { agentScript: join(PROGRAMS, "agent/orders.ts") });
  program.send();

  const emitted = [];
  for await (const { function: name, tid, values } of session.snapshots()) emitted.push({ name, tid, values });
  expect(emitted).toEqual([
    { name: "price_order", tid: program.pid, values: { who: "school-board" } },
    { name: "charge", tid: program.pid, values: { total: 201 * 19.25, pid: program.pid } },
  ]);
  expect((await program.ended).status).toBe(0);
});

test("three examples, imported by one script, find the store's three bugs", () => {
  const cwd = scratchDirectory();
  execFileSync("gcc", ["-O2", "-g", join(EXAMPLES, "store.c"), "-o", "store"], { cwd });
  const imports = ["protocol", "after-error", "tree"].map((name) => `import "${EXAMPLES}/${name}.js";`);
  const run = tracepin(["trace", "--json", "--agent-script", write(cwd, "all.ts", ...imports), "--", "./store", 5000], {
    cwd,
  });

  const line = readFileSync(join(EXAMPLES, "store.c"), "utf8").split("\n").indexOf("        session_use(session);") + 1;
  const requests = [1001, 1002, 1003].map((index) => ({ session: index % 4, key: (index * 618033) % 1000003 }));
  expect(valuesIn(run.stdout), run.stderr).toEqual([
    { violation: "session_use while closed", session: 3, caller: `${EXAMPLES}/store.c:${line}` },
    ...requests.map((afterError) => ({ afterError })),
    { nodes: 5000, misplaced: [{ key: 999999, below: 618033 }] },
  ]);
  expect(run.stderr).toMatch(/^tracing process \d+: 3 tracepoints at /);
  expect(run.stderr).toContain("recorded 5 snapshots, 0 lost: the program ended");
});

test("the SQLite example shows each statement once, and a query takes them", () => {
  const [file, statements] = [newTracePath(), ["select 1 union select 2;", "select 'größe';"]];
  const flags = ["-o", file, "--types", "/usr/include/sqlite3.h", "--agent-script", join(EXAMPLES, "sqlite.ts")];
  const run = tracepin(["record", ...flags, "--", "sqlite3", "-init", "/dev/null", ":memory:", ...statements]);

  expect(run.stdout, run.stderr).toBe("1\n2\ngröße\n");
  const rows = jsonLines(tracepin(["query", file, "--json", "select sql from tp2 order by frame"]).stdout);
  expect(rows).toEqual(statements.map((sql) => ({ sql })));
});

test("a callback sees what dump does, and a held thread's values can be evaluated, followed and passed", () => {
  const [program, file] = [compile("agent/held.cc", "g++ -O1 -g"), newTracePath()];
  const flags = ["-o", file, "-e", "numbers", "--agent-script", join(PROGRAMS, "agent/held.ts")];
  const run = tracepin(["record", ...flags, "--", program]);
  const { info, snapshots } = readTrace(file);
  const dumped = snapshots.filter(({ tracepoint }) => tracepoint === 1);
  const emitted = snapshots.filter(({ tracepoint }) => tracepoint === 6).map(({ values }) => values);

  expect(run.status, run.stderr).toBe(0);
  expect(dumped.map(({ values }) => values.large)).toEqual([3, -(2 ** 40), -(2 ** 63), -1]);
  const own = { frame: expect.any(Number), time: expect.any(Number), tracepoint: 2 };
  expect(emitted.slice(0, 8)).toEqual(
    dumped.flatMap((hit) => [{ whole: { ...hit, ...own } }, { values: hit.values, tid: hit.tid }]),
  );
  const names = { 1: "one", 2: "two", 30: "thirty" };
  expect(emitted.slice(8)).toEqual([
    { pair: { a: 5, b: -6 }, name: "größer than a short string" },
    {
      evaluated: [0.5, "größer than a short string", "RED", names, "thirty", 7, null],
      missing: { "wild->big": "unreadable at 0x38" },
    },
    { followed: ["Item", "GREEN", 5, 2 ** 64, "wheel", null, 3, null], containers: [names, 9, true] },
    { called: [-2.75, -8], next: "spare" },
    {
      refused: [
        expect.stringContaining("no variable `itme`"),
        "a value cannot be read: unreadable at 0x38",
        "`sum_of` cannot be called: it takes a `Pair`",
        "`item` of `next_of` must be a pointer",
        "memory read failed",
      ],
    },
    {
      afterwards: "a held thread can be read only until its callback returns",
      odd: { "": [1, 2.5], mixed: [1, "\0n1", null, true], none: [] },
    },
  ]);
  expect(run.stderr).toContain('last\\u001b {"call":"1"}\n');
  expect(info.tracepoints.map(({ hits, frames }: never) => [hits, frames]).join(" ")).toBe("4,4 4,0 4,0 1,0 1,0 14,14");
});

test("a script that does not compile is refused, with its place, before the process is touched", async () => {
  const [program, cwd] = [await startProgram("target/stepper.c"), scratchDirectory()];
  const maps = readFileSync(`/proc/${program.pid}/maps`, "utf8");
  write(cwd, "größe.ts", `\uFEFF${IMPORTS}\r`, "\r", '\tconst n: number = "one";\r');

  expect(tracepin(["trace", "-p", program.pid, "--agent-script", "größe.ts"], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^tracepin: größe.ts:3:8: Type 'string' is not assignable/),
  });
  expect(readFileSync(`/proc/${program.pid}/maps`, "utf8")).toBe(maps);
});

test("each script that runs away is unloaded, with its line; a kill lets a held thread go", async () => {
  const [program, cwd] = [await startProgram("target/stepper.c"), scratchDirectory()];
  const before = stateOf(program.pid);
  mkdirSync(join(cwd, "node_modules/thrower"), { recursive: true });
  write(cwd, "node_modules/thrower/index.js", 'exports.raise = () => { throw new Error("from a package"); };');
  const holding = (body: string, limits = "{}") =>
    write(
      cwd,
      "s.ts",
      `${IMPORTS} import { raise } from "thrower";`,
      `tracepoint("step", () => { setLimits(${limits});`,
      body,
      "}, { hold: 60_000 });",
    );
  holding("raise();");
  const run = startTracepin(["trace", "-p", program.pid, "--agent-script", "s.ts", "--agent-reload"], { cwd });
  await run.printed("tracing ");
  let steps = 0;
  const reload = async (body: string, limits?: string) => {
    run.stderr = "";
    holding(body, limits);
    await run.printed("reloaded s.ts");
  };
  const expectFailure = async (message: RegExp) => {
    program.send("1\n");
    await run.printed("has been unloaded");
    expect(run.stderr).toMatch(message);
    steps++;
    await until(() => program.stdout.split("did 1").length > steps);
  };

  await expectFailure(/s.ts:3:\d+: Error: from a package/);
  await reload("for (;;) {}", "{ time: 50 }");
  await expectFailure(/s.ts:3:\d+: the script has run for 50 ms/);
  await reload("new Array(2 ** 30).fill(0);", "{ memory: 2 ** 24 }");
  await expectFailure(/s.ts:3:\d+: the script is out of memory, at its limit of 16 MB/);
  await reload("(function deeper(): number { return deeper() + 1; })();");
  await expectFailure(/s.ts:3:\d+: the script has overflowed its stack/);
  await reload("const ring: any[] = [[[1]].flat(Infinity)[0]]; if (ring[0] === 1) (ring[0] = ring).flat(Infinity);");
  await expectFailure(/s.ts:3:\d+: RangeError: arrays can be flattened only 1000 deep/);

  // The callback is still at work when its host dies.
  await reload('console.log("x".repeat(65536)); for (;;) Thread.sleep(0.01);', "{ time: 1000 }");
  program.send("1\n");
  await run.printed("xxx");
  run.child.kill("SIGKILL");
  await expect.poll(() => stateOf(program.pid), SETTLING).toEqual(before);
  program.child.stdin.end();
  expect(await program.ended).toMatchObject({ status: 0, stdout: expect.stringMatching(/^ready\n(did 1, .*\n){6}$/) });
});

test("text that is nested a million deep overflows no parser", async () => {
  const script = write(
    scratchDirectory(),
    "deep.js",
    IMPORTS,
    "const deep = (text) => text.repeat(1e6);",
    "const AsyncFunction = (async () => {}).constructor;",
    "const outcomeOf = (parse) => { try { return parse(); } catch (error) { return error.name; } };",
    "const sources = [...['(', '!', 'a=', 'if(a)', 'new\\u00a0'].map(deep), `/${deep('(?:')}/`];",
    "const parsers = [eval, Function, AsyncFunction];",
    "const compilers = [RegExp, (it) => new /a/.constructor(it), (it) => /a/.compile(it), (it) => ''.search(it)];",
    "tracepoint('step', () => emit({",
    "  sources: new Set(sources.flatMap((source) => parsers.map((parse) => outcomeOf(() => parse(source))))),",
    "  patterns: new Set(compilers.map((compile) => outcomeOf(() => compile(deep('(?:'))))),",
    "  classes: outcomeOf(() => new RegExp(deep('['), 'v')),",
    "  plain: [eval('('.repeat(500) + 'sources.length' + ')'.repeat(500)), 'abc'.match('b(.)')[1], /a/ instanceof RegExp],",
    "}));",
    "onEnd(() => JSON.parse(deep('[')));",
  );
  const program = await startProgram("target/stepper.c");
  const run = startTracepin(["trace", "--json", "-p", program.pid, "--agent-script", script]);
  await run.printed("tracing ");
  program.send("1\n");
  program.child.stdin.end();

  const { stdout, stderr } = await run.ended;
  const refused = ["RangeError"];
  expect(valuesIn(stdout), stderr).toEqual([
    { sources: refused, patterns: refused, classes: "RangeError", plain: [6, "c", true] },
  ]);
  expect(stderr).toContain("the script has overflowed its stack");
  expect((await program.ended).status).toBe(0);
});

test("a hit whose thread stopped waiting is blamed on that, and not on the buffer", async () => {
  const program = await startProgram("target/stepper.c");
  const late = 'tracepoint("step", (hit) => { for (;;) hit.evaluate("index"); }, { hold: 1 });';
  const script = write(scratchDirectory(), "late.js", IMPORTS, late);
  const run = await startTracepin(["trace", "-p", program.pid, "--agent-script", script]).printed("tracing ");
  program.send("1\n");
  program.child.stdin.end();

  const { stderr } = await run.ended;
  expect(stderr).toMatch(/hits were lost whose threads did not wait[^]*, 1 lost: /);
  expect(stderr).not.toContain("buffer");
});

test("what a slow script cannot take is counted as lost, and it has its last call when a signal kills the program", async () => {
  const [program, cwd, file] = [await startProgram("target/stepper.c"), scratchDirectory(), newTracePath()];
  const script = write(
    cwd,
    "slow.ts",
    IMPORTS,
    "let [seen, last] = [0, -1];",
    'tracepoint("step collect index", (hit) => {',
    "  if (hit.values.index <= last) throw new Error('out of order');",
    "  last = hit.values.index;",
    "  if (seen++ === 0) Thread.sleep(0.2);",
    "});",
    "onEnd(() => emit({ seen }));",
  );
  const run = startTracepin([
    "record",
    "-o",
    file,
    "-p",
    program.pid,
    "--buffer-size",
    "64K",
    "--agent-script",
    script,
  ]);
  await run.printed("tracing ");
  program.send("300000\n");
  await program.printed("did ");
  program.child.kill("SIGTERM");

  expect((await program.ended).status).toBe("SIGTERM");
  expect((await run.ended).status, run.stderr).toBe(0);
  const { info, snapshots } = readTrace(file);
  expect(info.tracepoints[0]).toMatchObject({ hits: 300000, lost: 300000 - snapshots[0].values.seen });
  // The shared buffer may have filled as well, on a busy machine.
  const { lost, unhandled = 0 } = info.tracepoints[0];
  expect(/the script (was too slow|had not come to)|lost whose script/.test(run.stderr)).toBe(unhandled > 0);
  expect(run.stderr.includes("the buffer was full")).toBe(lost > unhandled);
});
