import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { run } from "../../../host/ui/cli/export.js";
import { bothEnds, FUNCTIONS, NOTES, recordCalls, recordValues } from "../../analysis/support.js";
import { compile, PROGRAMS, ROOT, scratchDirectory } from "../../support/compile.js";
import { CLI, readTrace, startTracepin, tracepin } from "../../support/tracepin.js";
import { recordHeap } from "../../tools/heap/support.js";
import { placesCommand, profile, readProfile } from "../../tools/profile/support.js";

let values, calls;
beforeAll(() => {
  values = recordValues();
  calls = recordCalls(bothEnds(FUNCTIONS));
});

async function exported(trace: string, format: string, flags = {}, output = join(scratchDirectory(), "out")) {
  await run(trace, { format, output, ...flags } as never);
  const names = statSync(output).isDirectory() ? readdirSync(output, { recursive: true }) : [""];
  for (const status of names.map((name) => statSync(join(output, String(name))))) {
    expect(status.mode & 0o777).toBe(status.isDirectory() ? 0o700 : 0o600);
  }
  return output;
}

const output = (command: string, ...args: string[]) =>
  execFileSync(command, args, { encoding: "utf8", maxBuffer: Infinity });
const readBack = (reader: string, subject: string) =>
  JSON.parse(
    output(join(ROOT, "build/test-venv/bin/python"), join(import.meta.dirname, "read_back.py"), reader, subject),
  );

async function read(trace: string) {
  const packets = readBack("perfetto", await exported(trace, "perfetto"));
  const interned = (kind: string) =>
    new Map(packets.flatMap((packet) => packet.internedData?.[kind] ?? []).map(({ iid, name }) => [iid, name]));
  const tracks = new Map(
    packets
      .filter((packet) => packet.trackDescriptor)
      .map(({ trackDescriptor }) => [trackDescriptor.uuid, trackDescriptor]),
  );
  const [names, keys] = [interned("eventNames"), interned("debugAnnotationNames")];
  const byKey = (annotations = []) =>
    Object.fromEntries(annotations.map(({ nameIid, ...value }) => [keys.get(nameIid), value]));
  const events = packets
    .filter((packet) => packet.trackEvent)
    .map(({ timestamp, trackEvent: event }) => ({
      ...event,
      time: Number(timestamp),
      name: names.get(event.nameIid),
      track: tracks.get(event.trackUuid),
      values: byKey(event.debugAnnotations),
    }));
  return { events, byKey };
}

describe("perfetto", () => {
  test("slices nest on the tracks of their threads", async () => {
    const { events } = await read(calls.file);
    const open = new Map();
    const slices = [];
    for (const event of events.filter(({ type }) => type !== "TYPE_COUNTER")) {
      const stack = open.get(event.trackUuid) ?? [];
      open.set(event.trackUuid, stack);
      if (event.type === "TYPE_SLICE_BEGIN") stack.push(event);
      else slices.push({ begin: stack.pop(), end: event, parent: stack.at(-1)?.name });
    }
    const named = (name: string) => slices.filter(({ begin }) => begin.name === name);
    expect([...open.values()].flat()).toEqual([]);
    expect(named("leaf").map(({ parent }) => parent)).toEqual([
      ...Array(100).fill("often"),
      ...Array(10).fill("seldom"),
    ]);
    expect(named("nap")[0].end.time - named("nap")[0].begin.time).toBeGreaterThan(20e6);
    expect(named("worker")[0].begin.track.thread).toEqual({
      pid: calls.info.pid,
      tid: expect.toSatisfy((tid) => Number(tid) !== calls.info.pid),
    });
    expect(
      named("yield").map(({ begin, end }) => [begin.values.from.intValue, end.values.$retval.intValue].join()),
    ).toEqual(["0,0", "1,1"]);
  });

  test("values are typed arguments, and counters", async () => {
    const { events, byKey } = await read(values.file);
    const second = events.filter(({ name }) => name === "place")[1].values;
    expect(second).toMatchObject({
      big: { uintValue: "18446744073709551614" },
      least: { intValue: "-9223372036854775807" },
      rush: { boolValue: true },
      file: { stringValue: NOTES[1] },
    });
    expect(byKey(second["*order"].dictEntries).sizes.arrayValues).toEqual(
      ["1", "2", "3"].map((intValue) => ({ intValue })),
    );
    const counted = events.filter(({ track }) => track.counter && track.name === "sized_narrow: value");
    expect(counted.map(({ counterValue }) => counterValue)).toEqual(["-3"]);
  });
});

test("chrome has a call whole where either of its ends is chosen", async () => {
  const { stdout, stderr } = tracepin([
    "export",
    calls.file,
    "--format",
    "chrome",
    "-o",
    "-",
    "--where",
    "$retval == 20 || levels == 1",
  ]);
  expect(stderr).toBe("");
  const slices = JSON.parse(stdout).traceEvents.filter(({ ph }) => ph === "X");
  expect(slices.map(({ name, args }) => [name, args.$retval])).toEqual([
    ["leaf", 20],
    ["nap", 20],
    ["descend", 22],
  ]);
  expect(slices[1].dur).toBeGreaterThan(20_000);
});

test("babeltrace2 reads typed fields from ctf", async () => {
  const lines = output("babeltrace2", "--clock-seconds", await exported(values.file, "ctf"))
    .trim()
    .split("\n");
  expect(lines).toHaveLength(13);
  expect(lines[2]).toContain(
    'at_order = { id = -1, state = ( "PAID" : container = 5 ), cost = { price = -0.5, rate = 0.1 }, sizes_length = 3, ' +
      'sizes = [ [0] = 1, [1] = 2, [2] = 3 ], sku = "@sku" }, big = 18446744073709551614, least = -9223372036854775807',
  );
  expect(lines[3]).toMatch(/ place%return: .*\{ retval = -1, duration = \d+ \}/);
  expect(lines[8]).toContain("{ big = 18446744073709551611,");
  expect(parseFloat(lines[0].slice(1))).toBeCloseTo(
    Date.parse(values.info.started) / 1e3 + values.snapshots[0].time / 1e9,
    2,
  );
  const steps = output("babeltrace2", await exported(calls.file, "ctf")).matchAll(/step%return.*retval = (-?\d+)/g);
  expect(Array.from(steps, (match) => match[1])).toEqual(["0", "-1", "-2", "-3", "-4", "-5"]);
});

describe("parquet", () => {
  let fleet: string;
  beforeAll(async () => {
    fleet = await exported(values.file, "parquet");
    await exported(recordValues().file, "parquet", { where: "big != 18446744073709551615u" }, fleet);
  });

  test("pyarrow reads typed columns, from each run that shares the directory", () => {
    const partition = join(fleet, `host=${hostname()}`, "tracepoint=1");
    const { types, rows } = readBack("parquet", partition);
    expect(types).toMatchObject({ big: "uint64", least: "int64", rush: "bool", wall_time: "timestamp[ns]" });
    expect(rows.map((row) => row.file)).toEqual([...NOTES, null, ...NOTES.slice(1), null]);
    expect(rows[1]).toMatchObject({
      big: "18446744073709551614",
      "*order": { id: -1, cost: { price: -0.5 }, sizes: [1, 2, 3] },
    });
  });

  test("ClickHouse answers the query in the manual", () => {
    const [, sql] = /clickhouse local --query "([^"]*)"/.exec(readFileSync(join(ROOT, "docs/export.md"), "utf8"))!;
    const answer = readBack(
      "clickhouse",
      sql.replace("fleet/", `${fleet}/`).replace(/\\(.)/g, "$1").replace("tracepoint=1", "tracepoint=2"),
    );
    expect(answer).toMatch(new RegExp(`^"${hostname()}",5,[\\d.]+\\n$`));
  });
});

test("in csv a formula is text, and a negative number is a number", async () => {
  const rows = readBack("csv", await exported(values.file, "csv", { where: "$tracepoint == 1" }));
  expect(rows.map((row) => row.file)).toEqual([`'${NOTES[0]}`, NOTES[1], '\\u001b[2J"q",\nü', "'-2+3", "0x0"]);
  expect(rows[1]).toMatchObject({ frame: "2", least: "-9223372036854775807", _file: "values.c" });
  expect(JSON.parse(rows[1]["*order"]).sku).toBe("@sku");
});

test("folded stacks have self times by traced callers or by $stack, and counts where there are no times", async () => {
  const folded = async (trace: string) => readFileSync(await exported(trace, "folded"), "utf8");
  const nap = calls.snapshots.find((snapshot) => snapshot.function === "nap" && snapshot.values.$duration);
  expect(await folded(calls.file)).toContain(`\ndescend;descend;descend;nap ${nap.values.$duration}\n`);
  expect(await folded(values.file)).toMatch(/^_start;.*;main;place \d+\n$/);
  expect(await folded(join(ROOT, "test/trace/samples/format-3/shop.trace"))).toMatch(/;main;price_order 3\n/);
});

test("callgrind_annotate finds the callers and the calls", async () => {
  const { stdout, stderr } = spawnSync(
    "callgrind_annotate",
    ["--tree=caller", "--inclusive=yes", "--threshold=100", "--auto=no", await exported(calls.file, "callgrind")],
    { encoding: "utf8" },
  );
  expect(stderr).toBe("");
  expect(stdout).toMatch(/< calls.c:often \(100x\)/);
  expect(stdout).toMatch(/< calls.c:seldom \(10x\)/);
  expect(stdout).toMatch(/ 110 \([ \d.]+%\) +\* +calls.c:leaf/);
  // Three levels of recursion, and the one call that the innermost makes.
  expect(stdout).toMatch(/ 4 \([ \d.]+%\) +\* +calls.c:descend\n/);
});

describe("tpin", () => {
  test("a whole copy is the same trace", async () => {
    expect(readTrace(await exported(calls.file, "tpin"))).toEqual({ info: calls.info, snapshots: calls.snapshots });
  });

  test("a copy of a damaged trace counts what it lacks as lost", async () => {
    const file = TraceFile.open(calls.file);
    const bytes = readFileSync(calls.file);
    bytes[file.chunks[0]!.offset + 100]! ^= 1;
    file.close();
    const damaged = join(scratchDirectory(), "damaged.tpin");
    writeFileSync(damaged, bytes);
    const { info } = readTrace(await exported(damaged, "tpin"));
    expect(info.lost).toBeGreaterThan(0);
    expect(info.frames + info.lost).toBe(calls.info.frames);
  });

  test("a cut copy keeps its stacks and its counts of hits, and can hold its sources", async () => {
    const copy = await exported(values.file, "tpin", {
      where: "$tracepoint == 1",
      from: 1,
      count: 2,
      withSources: true,
    });
    const { info, snapshots } = readTrace(copy);
    expect(snapshots).toEqual([2, 4].map((original, frame) => ({ ...values.snapshots[original], frame })));
    expect(info.tracepoints.slice(0, 2)).toMatchObject([
      { hits: 5, frames: 2 },
      { hits: 5, frames: 0 },
    ]);
    const file = TraceFile.open(copy);
    const source = join(PROGRAMS, "analysis/values.c");
    expect(file.catalogue.sources.get(source)).toBe(readFileSync(source, "utf8"));
    file.close();
  });
});

describe("of a heap trace", () => {
  const [FILLED, SPIKE, KEPT] = [4000 * 1000, 8 << 20, 400 * 1000];
  let heap: string;
  beforeAll(() => void (heap = recordHeap([compile("heap/shapes.c", "gcc -O2 -g")]).file));

  test.each([
    [undefined, `main;fill ${FILLED}\nmain;spike ${SPIKE}\nmain;afterwards 1000\n`],
    ["peak", `main;fill ${FILLED}\nmain;spike ${SPIKE}\n`],
    ["live", `main;fill ${KEPT}\n`],
  ])("folded stacks weigh bytes, with --weight %s", async (weight, text) => {
    expect(readFileSync(await exported(heap, "folded", { weight }), "utf8")).toBe(text);
  });

  test("callgrind_annotate reads bytes", async () => {
    const text = output("callgrind_annotate", "--inclusive=yes", await exported(heap, "callgrind", { weight: "live" }));
    expect(text).toMatch(/recorded: +Bytes\n[^]*400,000 \(100.0%\) +\S*shapes.c:main/);
  });

  test("the bytes in use are a counter", async () => {
    const { traceEvents } = JSON.parse(readFileSync(await exported(heap, "chrome"), "utf8"));
    const levels = traceEvents.filter(({ name }) => name === "heap: bytes in use").map(({ args }) => args.value);
    expect([Math.max(...levels), levels.at(-1)]).toEqual([FILLED + SPIKE, KEPT]);
  });

  test("a weight that cannot be had is refused", async () => {
    await expect(exported(heap, "folded", { weight: "waits" })).rejects.toThrow("cannot be weighed by `waits`");
    await expect(exported(heap, "folded", { count: 5 })).rejects.toThrow("all of its snapshots");
    await expect(exported(heap, "csv", { weight: "live" })).rejects.toThrow("only folded stacks");
  });
});

describe("of a profile", () => {
  const NAP_NS = 0.99 * 150e6;
  let places: ReturnType<typeof profile>;
  beforeAll(() => void (places = profile(placesCommand())));

  test("folded stacks weigh the time on a CPU, or the time off it", async () => {
    const weightOf = async (stack: RegExp, flags: object) =>
      readFileSync(await exported(places.path, "folded", flags), "utf8")
        .split("\n")
        .reduce((sum, line) => sum + (stack.test(line) ? Number(line.split(" ").at(-1)) : 0), 0);
    expect(await weightOf(/worker;spin/, {})).toBe(
      (places.samplesIn(/spin < worker/) * places.stacks[0].weight) / places.stacks[0].count,
    );
    expect(await weightOf(/worker;nap;usleep/, { weight: "waits" })).toBeGreaterThan(2 * NAP_NS);
    expect(await weightOf(/worker/, { weight: "waits", where: `$tid == ${places.info.pid}` })).toBe(0);
  });

  test("in perfetto a wait is a slice on its named thread, and a sample is an instant", async () => {
    const events = (await read(places.path)).events.filter(({ track }) => track.thread?.threadName === "worker");
    const naps = events.flatMap(({ name, time }, at) =>
      /^blocked in .*sleep/.test(name) ? [events[at + 1].time - time] : [],
    );
    expect(naps).toEqual(Array(2).fill(expect.toSatisfy((time) => time > NAP_NS)));
    expect(events.filter(({ type, name }) => type === "TYPE_INSTANT" && name === "count_up")).toHaveLength(
      places.samplesIn(/^count_up < spin < worker/),
    );
  });

  test("ctf has an event for samples and one for waits", async () => {
    const text = output("babeltrace2", await exported(places.path, "ctf"));
    const counts = places.info.tracepoints.map(({ spec }) => text.split(` ${spec}: `).length - 1);
    expect(counts).toEqual(places.info.tracepoints.map(({ frames }) => frames));
  });

  test("a copy keeps the names of threads and the time on a CPU", async () => {
    const { stacks, threads, waits, processorTime, info } = readProfile(await exported(places.path, "tpin"));
    expect(places).toEqual({ ...places, stacks, threads, waits, processorTime, info });
  });
});

describe("output", () => {
  test("the trace itself is never written over, and a failure leaves an old file as it was", async () => {
    await expect(exported(values.file, "tpin", {}, values.file)).rejects.toMatchObject({ kind: "usage" });
    const old = join(scratchDirectory(), "old");
    writeFileSync(old, "kept");
    await expect(exported(values.file, "csv", { where: "nothing > 1" }, old)).rejects.toThrow("nothing");
    await expect(exported(values.file, "ctf", {}, dirname(old))).rejects.toThrow("other files");
    await expect(exported(values.file, "csv", {}, join(old, "under"))).rejects.toThrow("cannot write");
    expect([readFileSync(old, "utf8"), readdirSync(dirname(old))]).toEqual(["kept", ["old"]]);
  });

  test("a reader that leaves early is no error", async () => {
    const run = startTracepin(["export", calls.file, "--format", "csv", "-o", "-"]);
    run.child.stdout.destroy();
    expect(await run.ended).toMatchObject({ status: 0, stderr: "" });
  });

  test("progress shows on a terminal", () => {
    const path = join(scratchDirectory(), "out");
    const command = ["export", calls.file, "--format", "csv", "-o", path];
    expect(output("script", "-qec", [process.execPath, CLI, ...command].join(" "), "/dev/null")).toContain("#] 100%");
    expect(existsSync(path)).toBe(true);
  });
});
