import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, copyFileSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { postgresProgram, PYTHON } from "../../support/installed.js";
import { attachTo, jsonLines, readTrace, record, Started, tracepin, until, valuesOf } from "../../support/tracepin.js";
import { tally } from "./support.js";

const SOURCE = "events/probes.c";
const NOBODY = 65534;

describe("a program with probes", () => {
  let run: ReturnType<typeof record>;
  const at = (tracepoint: number) => run.snapshots.filter((it) => it.tracepoint === tracepoint);
  const operands = (name: string) => Object.values(at(1).find(({ values }) => values.$probe === name).values).slice(1);

  beforeAll(() => {
    const chosen = "usdt:order-placed if $arg1 < 0 collect (char *)$arg0, item, quantity, $arg4";
    run = record(["usdt:forms:*", "usdt:shop:order__placed", chosen, "usdt:i?le"], compile(SOURCE));
  });

  test("raises the semaphores of the traced probes, and of no others", () => {
    const [traced, untraced] = run.stdout.split(" ").map(Number);
    expect(traced).toBeGreaterThan(0);
    expect(untraced).toBe(0);
    expect(run.stderr).toContain(" 0 traps");
  });

  test("collects every argument, typed by its size", () => {
    expect(at(2)).toMatchObject([
      { function: "place", values: { $arg1: -3, $arg2: 1.25, $arg3: 200 } },
      { function: "place", values: { $arg1: 4, $arg2: 0.5, $arg3: 0 } },
    ]);
    expect(at(4).map(({ values }) => values)).toEqual([{}]);
  });

  test("reads source variables too", () => {
    expect(at(3).map(({ values }) => values)).toEqual([
      { "(char *)$arg0": "tea", item: "tea", quantity: -3, $arg4: null },
    ]);
    expect(at(3)[0].missing.$arg4).toBe("the probe has 4 arguments");
  });

  test("understands each form of operand", () => {
    const whole = Number(0x8877665544332281n);
    expect(operands("registers")).toEqual([whole, -2, 0xfffffffe, 0x44332281, 0x2281, -2, 0x81, -127, 0x22, -2, -2]);
    expect(operands("memory")).toEqual([10, -20, 30, -20, 40, 10, 30, 40, 236, 77]);
    expect(operands("floats")).toEqual([2.5, 2.5, 2.5, 2.5]);
    expect(operands("others")).toEqual([5, -1, 0xffffffff, 16, null, null]);
  });
});

test("`list` shows probes beside functions, and a wrong name gets a suggestion", () => {
  const program = compile(SOURCE);
  const listed = jsonLines(tracepin(["list", program, "--json"]).stdout);
  expect(listed).toContainEqual(expect.objectContaining({ kind: "function", function: "main" }));
  expect(listed.filter(({ kind }) => kind === "usdt")).toHaveLength(7);
  expect(tracepin(["list", program, "usdt:shop:o*"]).stdout).toMatch(
    /^0x\w+ {2}usdt:shop:order__placed\(uint64_t, int32_t, double, uint8_t\)\n$/,
  );
  expect(tracepin(["scope", program, "usdt:shop:idel"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("did you mean `shop:idle`?"),
  });
});

describe("counts equal bpftrace's", () => {
  /** A uprobe is on a file, so only a copy that nothing else runs is given one. */
  function privateCopy(path: string) {
    const copy = join(scratchDirectory(), basename(path));
    copyFileSync(path, copy);
    return copy;
  }

  /** `start` gives a program that waits for `input`, and ends after it. */
  async function countsOfBoth(file: string, names: string[], start: () => Promise<Started>, input: string) {
    const finish = async (program: Started, tracer: Started) => {
      program.child.stdin.end(input);
      expect(await program.ended).toMatchObject({ status: 0 });
      return tracer.ended;
    };

    const first = await start();
    const tracing = await attachTo(first.pid, `usdt:{${names}} collect $probe`);
    await finish(first, tracing);
    const ours = tally(valuesOf(readTrace(tracing.file).snapshots, "$probe"));

    const second = await start();
    const clauses = names.map((name) => `usdt:${file}:${name} /pid == ${second.pid}/ { @${name} = count(); }`);
    // It prints nothing until every probe is attached. To detach it needs tracefs, mounted where nothing else sees it.
    const script = [...clauses, 'interval:ms:50 { printf("attached\\n"); }'].join("\n");
    const mounted = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing && exec "$@"', "sh"];
    const bpftrace = new Started([...mounted, "bpftrace", "-B", "line", "-p", String(second.pid), "-e", script]);
    const { stdout } = await finish(second, await bpftrace.printed("attached"));
    const theirs = Array.from(stdout.matchAll(/^@(\w+): (\d+)/gm), ([, name, count]) => [name, Number(count)]);
    return { ours, theirs: Object.fromEntries(theirs) };
  }

  test("on Python", async () => {
    // Python 3.13 has no probes for lines and returns.
    const notes = execFileSync("readelf", ["--notes", PYTHON], { encoding: "utf8" });
    const wanted = ["line", "function__return", "gc__start", "import__find__load__start", "audit"];
    const names = wanted.filter((name) => notes.includes(`Name: ${name}\n`));
    const python = privateCopy(PYTHON);
    const script = "import os; os.write(1, b'ready'); os.read(0, 1); import json, gc; gc.collect()";
    const start = async () => {
      const program = await new Started([python, "-BS", "-c", script], { env: { PYTHONHASHSEED: "0" } }).printed(
        "ready",
      );
      await until(() => readFileSync(`/proc/${program.pid}/syscall`, "utf8").startsWith("0 0x0 "));
      return program;
    };
    const { ours, theirs } = await countsOfBoth(python, names, start, "\n");
    expect(Object.keys(ours)).toEqual(expect.arrayContaining(["gc__start", "import__find__load__start", "audit"]));
    expect(ours).toEqual(theirs);
  });

  test("on PostgreSQL", async () => {
    const names = ["query__start", "query__done", "transaction__commit", "sort__start", "query__plan__start"];
    const postgres = privateCopy(postgresProgram("postgres"));
    const asNobody = { uid: NOBODY, gid: NOBODY, cwd: dirname(postgres) };
    chmodSync(dirname(asNobody.cwd), 0o755);
    chownSync(asNobody.cwd, NOBODY, NOBODY);
    execFileSync(postgresProgram("initdb"), ["--no-sync", "data"], { ...asNobody, stdio: "pipe" });
    const start = () =>
      new Started([postgres, "--single", "-F", "-D", "data", "postgres"], asNobody).printed("backend>");
    const queries = "select relname from pg_class order by relpages limit 1;\n".repeat(25);
    const { ours, theirs } = await countsOfBoth(postgres, names, start, queries);
    expect(ours).toMatchObject({ query__start: 25, sort__start: 25 });
    expect(ours).toEqual(theirs);
  });
});
