// What runs in the traced program gives what the host would have.

import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, PROGRAMS, scratchDirectory } from "../../support/compile.js";
import { CLI, jsonLines, readTrace, Started, tracepin, valuesOf } from "../../support/tracepin.js";
import { randomScripts } from "./random-d.js";
import { prepare, rowsOf } from "./support.js";

const events = compile("script/events.c");
const ENTRY = "pid$target::report:entry";
const SEEDS = Number(process.env.TRACEPIN_SCRIPT_SEEDS ?? 1);

function run(text: string, flags: string[] = [], command = [events]) {
  const file = join(scratchDirectory(), "test.d");
  writeFileSync(file, text);
  const { status, stdout, stderr } = tracepin(["script", "--json", "-s", file, ...flags, "--", ...command]);
  expect(status, stderr).toBe(0);
  const all = jsonLines(stdout);
  return { stdout, stderr, rows: (name = "") => rowsOf(all, name) };
}

test.for(Array.from({ length: SEEDS }, (_, index) => index + 1))(
  "random scripts agree with the host (seed %d)",
  (seed) => {
    const text = `${randomScripts(seed, 25)}\nERROR { @faults[arg4, arg5] = count(); }`;
    const [inProgram, onHost] = [run(text), run(text, ["-x", "hostonly"])];
    const totals = ({ stderr }: typeof onHost) =>
      stderr
        .replace(/ at \S+:/g, "")
        .match(/\d+ errors in all.*/g)
        ?.toSorted();

    expect(inProgram.stdout.split("\n")).toEqual(onHost.stdout.split("\n"));
    expect(totals(inProgram)).toEqual(totals(onHost));
    const { residence, shared } = prepare(text).script;
    expect(residence.tableSizes.aggregations).toBeGreaterThan(0);
    expect(new Set(shared.variables.all.map((it) => it.residence))).toContain("program");
  },
);

describe("the host is not needed for", () => {
  const isHostIdle = (text: string) => prepare(text).script.residence.isHostIdle;

  test.each([
    [
      "keys that it can make later",
      `${ENTRY} { @[tid, pid, execname, probefunc, basename(copyinstr(arg0)), ustack()] = count(); }`,
    ],
    ["a network address as a key", `${ENTRY} { @[inet_ntoa(arg0), inet_ntop(AF_INET6, arg1)] = count(); }`],
    [
      "timing",
      `${ENTRY} { self->t[self->depth++] = timestamp; } pid$target::report:return { @ = avg(timestamp - self->t[--self->depth]); }`,
    ],
    [
      "what BEGIN has set",
      `BEGIN { least = 5; name = "x"; } ${ENTRY} /arg0 > least && copyinstr(arg1) == name/ { @ = count(); }`,
    ],
    ["an aggregation that a tick prints", `${ENTRY} { @[arg0] = count(); } tick-1s { printa(@); trunc(@); }`],
  ])("%s", (_, text) => expect(isHostIdle(text)).toBe(true));

  test.each([
    ["a variable that threads share", `${ENTRY} { last = arg0; }`],
    ["an aggregation that a hit prints", `${ENTRY} { @ = count(); } pid$target::main:return { printa(@); }`],
    ["a global that a tick changes", `BEGIN { on = 1; } tick-1s { on = 0; } ${ENTRY} /on/ { @ = count(); }`],
  ])("but it is for %s", (_, text) => expect(isHostIdle(text)).toBe(false));
});

describe.each([
  ["in the program", []],
  ["in the host", ["-x", "hostonly"]],
])("%s", (_, flags) => {
  const line =
    readFileSync(join(PROGRAMS, "script/events.c"), "utf8")
      .split("\n")
      .findIndex((it) => it.includes("The result")) + 1;
  const ids = Array.from({ length: 100 }, (_, id) => id);

  test("values have the program's types, wherever they have been", () => {
    const { rows, stderr } = run(
      `BEGIN { zero = 0; }
      ${ENTRY} /event->id == 3/ {
        this->copy = event->big; self->whole = *event;
        @[event->big / 16 == 0xfff000000000000, (event->big + zero) >> 60, this->copy >> 60, self->whole.big >> 60, self->whole.flags] = count();
      }
      ${ENTRY} { @paths[event->path] = count(); @kinds[event->kind] = sum(event->delta); self->path = event->path; }
      pid$target::report:return /event->id == 1/ { last = self->path; }
      ${ENTRY} { @least = min(event->delta); @most = max(event->small); @spread = stddev(event->id); @huge = sum(1L << 62); }
      ${ENTRY} { @parents = sum(event->parent->id); }
      pid$target::events.c:${line} { @lines[probefunc, probename] = max(doubled); }
      END { @last[last] = count(); }`,
      flags,
    );
    expect(rows()).toEqual({ "1 15 15 15 3": 1 });
    expect(rows("paths")).toEqual({
      "/index.html": 20,
      "/api/orders": 20,
      "": 20,
      "/a/very/long/path/that/takes/several/words": 20,
      "0x0": 20,
    });
    const deltas = (kind: number) => ids.filter((id) => id % 3 === kind).reduce((sum, id) => sum + (id % 7) - 3, 0);
    expect(rows("kinds")).toEqual({ READ: deltas(0), WRITE: deltas(1), CLOSE: deltas(2) });
    expect([rows("least"), rows("most")]).toEqual([{ "": -3 }, { "": Math.max(...ids.map((id) => (id * 37) % 256)) }]);
    expect([rows("spread"), rows("huge"), rows("parents")]).toEqual([{ "": 29 }, { "": 100 * 2 ** 62 }, { "": -75 }]);
    expect([rows("lines"), rows("last")]).toEqual([{ [`report ${line}`]: 198 }, { "/api/orders": 1 }]);
    expect(stderr).toMatch(/report:entry: invalid address \(0x0\)[^]*25 errors in all/);
  });

  test("a variable that adds up values of the program takes their type", () => {
    const { rows } = run(
      `BEGIN { big = 0; } ${ENTRY} { weight += event->weight; big = big + (event->id << 32); }
      END { @[(long)(weight * 4), big >> 32] = count(); }`,
      flags,
    );
    expect(rows()).toEqual({ "4950 4950": 1 });
  });

  test("an array's key may be a null char *, an enum's name or a struct", () => {
    const { rows, stderr } = run(
      `struct pair { int a, b; } pair;
      ${ENTRY} { self->paths[event->path]++; @most = max(self->paths["0x0"]); kinds[event->kind]++; }
      ${ENTRY} { pair.a = 1; pair.b = event->id % 2; pairs[pair]++; }
      END { pair.b = 1; @[kinds["READ"], pairs[pair]] = count(); }`,
      flags,
    );
    expect([rows("most"), rows()]).toEqual([{ "": 10 }, { "34 50": 1 }]);
    expect(stderr).not.toContain("error");
  });

  test("an enum is its name wherever a string is needed", () => {
    const { rows } = run(
      `self string last; BEGIN { @["none", "", 0] = count(); }
      ${ENTRY} /event->kind == "WRITE"/ { self->seen = 1; self->last = event->kind; self->by[event->kind] = 1; }
      ${ENTRY} /event->id == 2/ { @[event->kind, strjoin(self->last, event->kind), self->seen + self->by["WRITE"]] = count(); }`,
      flags,
    );
    expect(rows()).toEqual({ "none  0": 1, "CLOSE WRITECLOSE 2": 1 });
  });

  test("a value of the program may meet a global before a thread's variable is set", () => {
    const { rows } = run(
      `${ENTRY} { hits++; sum = hits + (long)event->id; self->calls++; @ = max(self->calls); }`,
      flags,
    );
    expect(rows()).toEqual({ "": 50 });
  });

  test("an aggregation may follow a sum that only a site shows to be safe", () => {
    const { rows } = run(
      `${ENTRY} { total += other; @ = count(); @texts[copyinstr(arg0, 0), probefunc, copyinstr(arg0, 0)] = count(); }`,
      flags,
    );
    expect([rows(), rows("texts")]).toEqual([{ "": 100 }, { " report ": 100 }]);
  });

  describe.each([
    ["the program", [], () => [compile("script/parcels.c", "gcc -O2 -g -DALONE")]],
    [
      "a late library",
      ["-Z"],
      () => [compile("script/loader.c"), compile("script/parcels.c", "gcc -O2 -g -shared -fPIC")],
    ],
  ])("at a site of %s", (_, more, command) => {
    const SEND = "pid$target::send_parcel:entry";
    const runThere = (text: string) => run(text, [...flags, ...more], command());

    test("a struct is a key without its padding, and an enum is a string", () => {
      const { rows } = runThere(
        `${SEND} { @sizes[parcel->size.grams] = max(++self->sizes[parcel->size]); }
        ${SEND} /parcel->speed == "FAST"/ { @fast = max(++self->fast); }`,
      );
      expect([rows("sizes"), rows("fast")]).toEqual([{ 0: 3, 1: 3 }, { "": 2 }]);
    });

    test("a large struct is a key of a global array", () => {
      expect(runThere(`${SEND} { @ = max(++routes[parcel->route]); }`).rows()).toEqual({ "": 6 });
    });

    test("a choice between pointers has the text that was kept", () => {
      const { rows } = runThere(
        `${SEND} /number == 0/ { self->first = parcel->to; } ${SEND} { @[number < 5 ? self->first : parcel->to] = count(); }`,
      );
      expect(rows()).toEqual({ "town 0": 5, "town 5": 1 });
    });

    test("a copy of a struct keeps the texts that it points to", () => {
      const { rows, stderr } = runThere(
        `${SEND} /number == 1/ { self->first = *parcel; this->copy = self->first; kept = this->copy; }
        ${SEND} /number == 2/ { kept.labels[0] = parcel->to; }
        ${SEND} /number == 4/ { @[self->first.to, kept.labels[0], strlen(kept.labels[number - 3]), parcel->to] = count(); trace(kept); }`,
      );
      expect(rows()).toEqual({ "town 1 town 2 7 town 4": 1 });
      expect(stderr).toMatch(/town 1.*town 2.*fragile/);
    });
  });

  test("uregs has the registers", () => {
    expect(run(`${ENTRY} { @[uregs[R_RDI] == arg0, ufunc(uregs[R_PC])] = count(); }`, flags).rows()).toEqual({
      [`1 ${basename(events)}\`report`]: 100,
    });
  });

  test.each(["threads", "fork", "spawn"])(
    "a child with a used id starts with no self-> variables (%s)",
    async (kind) => {
      const text =
        "pid$target::visit:entry { @[arg0, self->seen, self->by[1]] = count(); self->seen = self->by[1] = 1; }";
      const script = [process.execPath, CLI, "script", "--json", "--follow-forks", ...flags, "-n", text];
      const { stdout } = await new Started([
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        ...script,
        "--",
        compile("script/reuse.c"),
        kind,
      ]).ended;
      expect(rowsOf(jsonLines(stdout), "")).toEqual({ "5000 0 0": 5, "5000 1 1": 5 });
    },
  );
});

test("a thread with a used id starts with no $self-> variables", async () => {
  const file = join(scratchDirectory(), "trace");
  const record = [process.execPath, CLI, "record", "-o", file, "-e", "visit collect id, ++$self->visits"];
  await new Started([
    "unshare",
    "--pid",
    "--fork",
    "--mount-proc",
    ...record,
    "--",
    compile("script/reuse.c"),
    "threads",
  ]).ended;
  const { snapshots } = readTrace(file);
  expect(new Set(valuesOf(snapshots, "id"))).toEqual(new Set([5000]));
  expect(valuesOf(snapshots, "++$self->visits")).toEqual([1, 2, 1, 2, 1, 2, 1, 2, 1, 2]);
});

test("thousands of threads each have their own variables and rows", () => {
  const text = "pid$target::visit:entry { @[self->id == 0, self->id == tid] = count(); self->id = arg0; }";
  expect(run(text, [], [compile("script/reuse.c"), "crowd"]).rows()).toEqual({ "1 0": 3000, "0 1": 3000 });
});

test("a copy of a struct keeps the text of a string class", () => {
  const text = `pid$target::ship:entry /order->number == 1/ { kept = *order; } END { @[kept.name] = count(); trace(kept); }`;
  const { rows, stderr } = run(text, [], [compile("script/orders.cpp", "g++ -O1 -g")]);
  expect(rows()).toEqual({ "the name of order 1": 1 });
  expect(stderr).toContain("the name of order 1");
});

test("threads that have ended leave their room to new ones", () => {
  const text = "pid$target::visit:entry { @[self->by[1], self->visits++] = count(); self->by[1] = self->by[2] = 1; }";
  const { rows } = run(text, ["-x", "dynvarsize=64k"], [compile("script/reuse.c"), "queue"]);
  expect(rows()).toEqual({ "0 0": 1000, "1 1": 1000 });
});

test("rows that ticks take while threads add to them are each counted once", () => {
  const { stdout } = run(
    `${ENTRY} { @[arg2] = count(); } tick-2ms { printa(@); trunc(@); } END { printa(@); }`,
    [],
    [events, "1500000"],
  );
  const rows = jsonLines(stdout);
  expect(rows.length).toBeGreaterThan(10);
  expect(rows.reduce((sum, { value }) => sum + value, 0)).toBe(3_000_000);
});

test("more keys than the program has room for are all counted, unless they may be dropped", () => {
  const many = `${ENTRY} { @[substr(lltostr(event->id), 0, 1)] = count(); }`;
  const total = (rows: object) => Object.values(rows).reduce((sum, count) => sum + count, 0);
  expect(total(run(many, [], [events, "200000"]).rows())).toBe(400_000);
  const dropping = run(many, ["--on-full", "drop"], [events, "200000"]);
  expect(total(dropping.rows()) + Number(/(\d+) aggregation drop/.exec(dropping.stderr)?.[1] ?? 0)).toBe(400_000);
});

test("a thread's array that fills up counts its drops, and says so", () => {
  const text = `${ENTRY} { self->kept[event->id] = 1; @[self->kept[event->id]] = count(); }`;
  const { rows, stderr } = run(text, ["-x", "dynvarsize=64k"], [events, "4000"]);
  expect(rows()["0"]).toBeGreaterThan(0);
  expect(rows()["0"] + rows()["1"]).toBe(8000);
  expect(stderr).toContain(`${rows()["0"]} dynamic variable drops`);
});
