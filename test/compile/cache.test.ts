// What is kept between runs: it is used, and it never changes what a run records.

import { execFileSync } from "node:child_process";
import {
  chmodSync,
  chownSync,
  closeSync,
  existsSync,
  lchownSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { PROGRAMS, ROOT, scratchDirectory } from "../support/compile.js";
import { changedCode } from "../support/process.js";
import { jsonLines, newTracePath, readTrace, Started, startTracepin } from "../support/tracepin.js";

const NOBODY = 65534;
const ZSTD_MAGIC = Buffer.from("28b52ffd", "hex");
const MEGABYTE = 2 ** 20;
/** For orders of 1 and 3 at 10 each, with a tax of 20%. */
const AMOUNTS = [{ amount: 10 }, { amount: 30 }];

class Shop {
  readonly directory = scratchDirectory();
  readonly till = join(this.directory, "till");
  readonly cache = join(this.directory, "cache/tracepin/index");
  environment: NodeJS.ProcessEnv = { XDG_CACHE_HOME: join(this.directory, "cache") };
  workingDirectory = this.directory;

  constructor(flags = "") {
    this.build(flags);
  }

  shell(command: string) {
    return execFileSync("sh", ["-c", command], { cwd: this.directory, encoding: "utf8" });
  }

  build(flags: string) {
    this.shell(`gcc -O2 -g -fno-pie -no-pie ${flags} ${PROGRAMS}/plan/till.c ${PROGRAMS}/plan/tax.c -o till`);
  }

  start(...words: (string | number)[]) {
    return startTracepin(words, { env: { PATH: process.env.PATH, ...this.environment }, cwd: this.workingDirectory });
  }

  async trace(...tracepoints: string[]) {
    const run = this.start("trace", "--json", ...tracepoints.flatMap((it) => ["-e", it]), "--", this.till);
    run.child.stdin.end("1\n3\n");
    const { status, stdout, stderr } = await run.ended;
    const warnings = stderr.split("\n").filter((line) => line.startsWith("tracepin: "));
    return { status, warnings, values: jsonLines(stdout).map(({ values }) => values) };
  }

  async expectAmounts() {
    expect(await this.trace("with_tax collect amount")).toEqual({ status: 0, warnings: [], values: AMOUNTS });
  }

  get entries() {
    return readdirSync(this.cache).map((name) => join(this.cache, name));
  }

  /** An entry that is written again has another inode, or at least another birth. */
  get versions() {
    return this.entries.map((path) => `${path} ${statSync(path).ino} ${statSync(path).birthtimeMs}`);
  }
}

const isPlan = (path: string) => readFileSync(path).includes("originalCode");
const isCode = (path: string) => readFileSync(path).includes("relocations");

test("a second run needs only its plan and its code, and gives the same values and warnings", async () => {
  const shop = new Shop("-Wl,--defsym=with_duty=with_tax");
  const tracepoints = ["with_tax collect amount", "ring_up%return collect $retval, order->item"];
  const first = await shop.trace(...tracepoints);
  expect(first.values.map((it) => it.amount ?? it.$retval)).toEqual([10, 12, 30, 48]);
  expect(first.warnings).toEqual([expect.stringContaining("`with_duty` and `with_tax` alike")]);

  for (const path of shop.entries) if (!isPlan(path) && !isCode(path)) rmSync(path);
  const { versions } = shop;
  expect(versions).toHaveLength(2);
  expect(await shop.trace(...tracepoints)).toEqual(first);
  expect(shop.versions).toEqual(versions);
});

test("other tracepoints use the index and the inflated sections, and add only their plan and its code", async () => {
  const shop = new Shop();
  const written = async (tracepoint: string) => (await shop.trace(tracepoint)).values;
  // libc's debug file is compressed.
  expect(await written("puts collect str")).toEqual([{ str: "ready" }]);
  const { versions } = shop;
  expect(shop.entries.some((path) => statSync(path).size > MEGABYTE)).toBe(true);

  expect(await written("puts collect str[1] + 0")).toEqual([{ "str[1] + 0": "e".charCodeAt(0) }]);
  expect(shop.versions).toEqual(expect.arrayContaining(versions));
  expect(shop.versions).toHaveLength(versions.length + 2);
});

test("entries that are damaged, cut, swapped or another user's are made again", async () => {
  const shop = new Shop();
  const expected = { status: 0, warnings: [], values: [{ str: "ready" }, ...AMOUNTS] };
  const trace = () => shop.trace("puts collect str", "with_tax collect amount");
  await trace();
  // Code is named after its plan, and a plan that is made again has another name.
  const paths = shop.entries.filter((path) => !isCode(path));
  const sound = paths.map((path) => readFileSync(path));
  const harms: ((path: string, index: number) => void)[] = [
    (path, index) =>
      writeFileSync(path, Buffer.from(sound[index]).fill("U", sound[index].length >> 1, sound[index].length - 4)),
    (path, index) => truncateSync(path, sound[index].length >> 1),
    (path, index) => writeFileSync(path, sound[(index + 1) % sound.length]),
    (path) => chownSync(path, NOBODY, NOBODY),
    (path, index) => {
      renameSync(path, join(shop.directory, `moved${index}`));
      symlinkSync(join(shop.directory, `moved${index}`), path);
    },
  ];
  for (const harm of harms) {
    paths.forEach(harm);
    const harmed = paths.map((path) => statSync(path).ino);
    expect(await trace()).toEqual(expected);
    expect(paths.filter((path, index) => statSync(path).ino === harmed[index])).toEqual([]);
  }
});

test("a program that is rebuilt with the same build id, size and mtime is read again", async () => {
  const sameId = "-Wl,--build-id=0x0123456789abcdef";
  const shop = new Shop(`${sameId} -Damount=before`);
  utimesSync(shop.till, 1, 1);
  expect((await shop.trace("with_tax")).values).toEqual([{ before: 10 }, { before: 30 }]);
  shop.shell("mv till old");
  shop.build(`${sameId} -Damount=latest`);
  shop.shell("cat till >old && mv old till");
  utimesSync(shop.till, 1, 1);
  expect((await shop.trace("with_tax")).values).toEqual([{ latest: 10 }, { latest: 30 }]);
});

test.each([
  {
    kind: "a debug file",
    flags: "",
    prepare: "objcopy --only-keep-debug till till.debug; strip -g till",
    file: "till.debug",
  },
  { kind: "a split unit", flags: "-gsplit-dwarf", prepare: "true", file: "till-tax.dwo" },
])("$kind that comes and goes is noticed", async ({ flags, prepare, file }) => {
  const shop = new Shop(flags);
  const hasAmounts = async () => (await shop.trace("with_tax")).values.map((it) => it.amount !== undefined);
  shop.shell(`${prepare}; mv ${file} hidden`);
  expect(await hasAmounts()).toEqual([false, false]);
  shop.shell(`mv hidden ${file}`);
  expect((await shop.trace("with_tax")).values).toEqual(AMOUNTS);
  shop.shell(`rm ${file}`);
  expect(await hasAmounts()).toEqual([false, false]);
});

test("a split unit with a relative path is looked for from each run's own directory", async () => {
  const shop = new Shop("-gsplit-dwarf -fdebug-prefix-map=$PWD=.");
  shop.shell("mkdir bin && mv till bin/till && ln -s bin/till till");
  shop.workingDirectory = scratchDirectory();
  expect((await shop.trace("with_tax")).values.map((it) => it.amount)).toEqual([undefined, undefined]);
  shop.workingDirectory = shop.directory;
  expect((await shop.trace("with_tax")).values).toEqual(AMOUNTS);
});

test("a program without a build id is read again where the file system's times do not show that it changed", async () => {
  const shop = new Shop("-Wl,--build-id=none -Damount=before");
  // As in an image that was made with fixed times.
  writeFileSync(
    join(shop.directory, "fixed-times.cjs"),
    `const fs = require("node:fs");
    const { fstatSync } = fs;
    fs.fstatSync = (...given) => Object.assign(fstatSync(...given), given[1]?.bigint && { ctimeNs: 0n });`,
  );
  shop.environment.NODE_OPTIONS = `--require ${shop.directory}/fixed-times.cjs`;
  expect((await shop.trace("with_tax")).values).toEqual([{ before: 10 }, { before: 30 }]);
  shop.shell("mv till old");
  shop.build("-Wl,--build-id=none -Damount=latest");
  shop.shell("cat till >old && mv old till");
  expect((await shop.trace("with_tax")).values).toEqual([{ latest: 10 }, { latest: 30 }]);
});

test("a late plan that lacked one of tracepin's own libraries is made again", async () => {
  const shop = new Shop();
  shop.shell("objcopy --compress-debug-sections=zstd till && mkdir broken && touch broken/libzstd.so.1");
  const trace = async () => {
    const run = shop.start("trace", "--json", "--follow-forks", "--pending", "-e", "with_tax", "--", "env", shop.till);
    run.child.stdin.end("1\n3\n");
    return run.ended;
  };
  shop.environment.LD_LIBRARY_PATH = join(shop.directory, "broken");
  expect((await trace()).stderr).toContain("cannot load libzstd.so.1");
  delete shop.environment.LD_LIBRARY_PATH;
  expect(jsonLines((await trace()).stdout).map(({ values }) => values)).toEqual(AMOUNTS);
});

test("no plan is kept from a run that could not inflate a section", async () => {
  const shop = new Shop();
  shop.shell("objcopy --compress-debug-sections=zstd till");
  const bytes = readFileSync(shop.till);
  const start = parseInt(/\.debug_line +\w+ +\w+ (\w+)/.exec(shop.shell("readelf -SW till"))![1], 16);
  const stream = bytes.indexOf(ZSTD_MAGIC, start);
  writeFileSync(shop.till, bytes.fill(0, stream, stream + ZSTD_MAGIC.length));
  expect((await shop.trace("with_tax collect amount")).values).toEqual(AMOUNTS);
  expect(shop.entries.filter(isPlan)).toEqual([]);
});

test("errno is right where the same libraries are loaded in another order", async () => {
  const shop = new Shop();
  writeFileSync(
    join(shop.directory, "fails.c"),
    "#include <unistd.h>\n__attribute__((noipa)) void failed(void) {}\nint main(void) { close(-1); failed(); }",
  );
  // Its own address keeps it in one place among the modules, so that only libc's thread-locals move.
  shop.shell(`gcc -O2 -shared -fPIC -Wl,-Ttext-segment=0x20000000 -DPADDING ${PROGRAMS}/plan/counter.c -o libpad.so`);
  shop.shell("gcc -O2 -g fails.c -Wl,--no-as-needed -lc $PWD/libpad.so -o till");
  for (const preloaded of ["", join(shop.directory, "libpad.so"), ""]) {
    shop.environment.LD_PRELOAD = preloaded;
    expect((await shop.trace("failed collect errno")).values).toEqual([{ errno: constants.errno.EBADF }]);
  }
  expect(shop.entries.filter(isPlan)).toHaveLength(2);
});

test("stored code is fitted to a program and a library that lie elsewhere, and needs no encoder", async () => {
  const shop = new Shop();
  shop.shell(`gcc -O2 -g -shared -fPIC ${PROGRAMS}/plan/tax.c -o libtax.so`);
  shop.shell(`gcc -O2 -g -fpie -pie ${PROGRAMS}/plan/till.c $PWD/libtax.so -o till`);
  const check = async () => {
    const traced = await shop.trace(
      "ring_up%return if ($calls += 1) > 0 collect takings, tax_collected, order->item, $calls",
      "ring_up%return if $duration > 0 && $duration < 100s collect $retval",
    );
    const values = [1, 2].flatMap(($calls) => {
      const [takings, tax_collected] = $calls === 1 ? [12, 2] : [48, 8];
      return [{ takings, tax_collected, "order->item": "tea", $calls }, { $retval: takings }];
    });
    expect(traced).toEqual({ status: 0, warnings: [], values });
  };
  await check();
  expect(shop.entries.filter(isCode)).toHaveLength(1);
  const { versions } = shop;
  writeFileSync(join(shop.directory, "no-wasm.cjs"), "WebAssembly.Module = undefined;");
  shop.environment.NODE_OPTIONS = `--require ${shop.directory}/no-wasm.cjs`;
  await check();
  expect(shop.versions).toEqual(versions);
});

test("a number that was once a variable's address is not moved with the variable", async () => {
  const shop = new Shop();
  shop.shell(`gcc -O2 -g -fpie -pie ${PROGRAMS}/plan/till.c ${PROGRAMS}/plan/tax.c -o till`);
  const programs = await Promise.all([0, 1].map(() => new Started([shop.till]).printed("ready")));
  const offset = BigInt(`0x${/^(\w+) B takings$/m.exec(shop.shell("nm till"))![1]}`);
  const addresses = programs.map(
    ({ pid }) => offset + BigInt(`0x${readFileSync(`/proc/${pid}/maps`, "utf8").split("-")[0]}`),
  );
  for (const [index, program] of programs.entries()) {
    const tracepoint = `with_tax if (long)&takings == ${addresses[0]} collect amount`;
    const run = await shop.start("trace", "--json", "-p", program.pid, "-e", tracepoint).printed("tracing ");
    program.child.stdin.end("1\n3\n");
    const values = jsonLines((await run.ended).stdout).map(({ values }) => values);
    expect(values).toEqual(addresses[index] === addresses[0] ? AMOUNTS : []);
  }
  expect(shop.entries.filter(isPlan)).toHaveLength(1);
});

test("the stored description of a glob's probes serves the same process, and no other", async () => {
  const shop = new Shop();
  shop.shell(`seq 150 | sed 's/.*/long spare&(long amount) { return amount + &; }/' >spare.c`);
  shop.shell(`gcc -O2 -g -fpie -pie ${PROGRAMS}/plan/till.c ${PROGRAMS}/plan/tax.c spare.c -o till`);
  const [first, second] = await Promise.all([0, 1].map(() => new Started([shop.till]).printed("ready")));
  const check = async (program: Started, takings: number) => {
    const output = newTracePath();
    const tracepoints = ["-e", "spare*", "-e", "with_tax collect takings limit 1"];
    const run = await shop.start("record", "-p", program.pid, ...tracepoints, "-o", output).printed("tracing ");
    program.child.stdin.write("1\n");
    await run.ended;
    await program.printed(`takings ${takings + 12},`);
    const start = BigInt(`0x${readFileSync(`/proc/${program.pid}/maps`, "utf8").split("-")[0]}`);
    const pc = start + BigInt(`0x${/^(\w+) T with_tax$/m.exec(shop.shell("nm till"))![1]}`);
    expect(readTrace(output).snapshots).toMatchObject([{ pc: `0x${pc.toString(16)}`, values: { takings } }]);
  };
  await check(first, 0);
  expect(shop.entries.filter((path) => readFileSync(path).includes("biases"))).toHaveLength(1);
  const { versions } = shop;
  await check(first, 12);
  expect(shop.versions).toEqual(versions);
  await check(second, 0);
});

test("a name that two libraries define means the one that was loaded first", async () => {
  const shop = new Shop();
  for (const [name, value] of Object.entries({ first: 1, second: 2 }))
    shop.shell(`echo 'int rank = ${value};' | gcc -g -shared -fPIC -xc - -o lib${name}.so`);
  shop.build("-Wl,--no-as-needed $PWD/libfirst.so $PWD/libsecond.so");
  expect((await shop.trace("with_tax collect rank")).values).toEqual([{ rank: 1 }, { rank: 1 }]);
  shop.environment.LD_PRELOAD = join(shop.directory, "libsecond.so");
  expect((await shop.trace("with_tax collect rank")).values).toEqual([{ rank: 2 }, { rank: 2 }]);
});

test("a stored plan is not placed on code that has changed in memory", async () => {
  const shop = new Shop();
  const program = await new Started([shop.till]).printed("ready");
  const attach = () =>
    shop.start("record", "-p", program.pid, "-e", "with_tax", "-o", newTracePath(), "--duration", "1ms").ended;
  expect((await attach()).status).toBe(0);
  expect(shop.entries.filter(isPlan)).toHaveLength(1);

  const memory = openSync(`/proc/${program.pid}/mem`, "r+");
  writeSync(memory, Buffer.of(0x90), 0, 1, parseInt(/^(\w+) T with_tax$/m.exec(shop.shell("nm till"))![1], 16));
  closeSync(memory);
  const before = changedCode(program.pid);
  const { status, stderr } = await attach();
  expect(status, stderr).not.toBe(0);
  expect(stderr).not.toContain("tracing ");
  expect(changedCode(program.pid)).toEqual(before);
});

test("a home that is missing, unwritable or not the user's own is left alone", async () => {
  const shop = new Shop();
  const home = (name: string) => (shop.environment = { HOME: join(shop.directory, name) }).HOME;

  const missing = home("missing");
  await shop.expectAmounts();
  expect(existsSync(missing)).toBe(false);

  shop.environment = { HOME: "/proc" };
  await shop.expectAmounts();

  const others = home("others");
  mkdirSync(others);
  chownSync(others, NOBODY, NOBODY);
  await shop.expectAmounts();
  expect(readdirSync(others)).toEqual([]);

  const open = join(home("open"), ".cache/tracepin/index");
  mkdirSync(open, { recursive: true });
  chmodSync(open, 0o777);
  await shop.expectAmounts();
  expect(readdirSync(open)).toEqual([]);

  chmodSync(open, 0o700);
  await shop.expectAmounts();
  expect(readdirSync(open)).not.toEqual([]);
});

test("another user's link does not lead a run to a directory of its own user's", async () => {
  const shop = new Shop();
  const elsewhere = scratchDirectory();
  mkdirSync(dirname(shop.cache), { recursive: true });
  symlinkSync(elsewhere, shop.cache);
  lchownSync(shop.cache, NOBODY, NOBODY);
  await shop.expectAmounts();
  expect(readdirSync(elsewhere)).toEqual([]);
});

test("what a killed run was writing is removed, and what a live one is writing is not", async () => {
  const shop = new Shop();
  mkdirSync(shop.cache, { recursive: true, mode: 0o700 });
  const drafts = ["812_1", "813_1"].map((ending) => join(shop.cache, `${"1".repeat(64)}.${ending}`));
  for (const path of drafts) writeFileSync(path, "part");
  utimesSync(drafts[0], 1, 1);
  await shop.expectAmounts();
  expect(drafts.map((path) => existsSync(path))).toEqual([false, true]);
});

test("runs at once share the cache, and remove what was used longest ago to keep it under a gigabyte", async () => {
  const shop = new Shop();
  mkdirSync(shop.cache, { recursive: true, mode: 0o700 });
  // These are sparse. The second is what a killed run leaves.
  const names = ["0".repeat(64), `${"1".repeat(64)}.812_1`, "2".repeat(64), "3".repeat(64), "notes"];
  const paths = names.map((name) => join(shop.cache, name));
  for (const [index, path] of paths.entries()) {
    writeFileSync(path, "");
    truncateSync(path, 400 * MEGABYTE);
    utimesSync(path, index, path.endsWith("notes") ? 0 : index);
  }
  await Promise.all([shop.expectAmounts(), shop.expectAmounts(), shop.expectAmounts()]);
  expect(paths.map((path) => existsSync(path))).toEqual([false, false, true, true, true]);
  await shop.expectAmounts();
});

test("once it is armed, the host has no debug file open, and can still add a tracepoint", async () => {
  const shop = new Shop();
  const program = await new Started([shop.till]).printed("ready");
  const run = await shop.start("trace", "--json", "-p", program.pid, "-e", "puts").printed("tracing ");
  await expect
    .poll(() => readFileSync(`/proc/${run.pid}/maps`, "utf8"), { timeout: 60_000 })
    .not.toContain("/usr/lib/debug/");

  expect((await shop.start("ctl", "-p", program.pid, "add", "with_tax collect amount").ended).stderr).not.toContain(
    "tracepin:",
  );
  program.child.stdin.end("1\n3\n");
  expect(jsonLines((await run.ended).stdout).map(({ values }) => values)).toEqual(AMOUNTS);
});

test("progress is shown on a terminal alone, after a second, and is then erased", async () => {
  const script = join(scratchDirectory(), "slow.mjs");
  writeFileSync(
    script,
    `import { withProgressLine } from "${ROOT}/dist/command/progress-line.js";
    import { progress } from "${ROOT}/dist/system/progress.js";
    let now = 0;
    performance.now = () => now;
    await withProgressLine(() => [0, 900, 1100].forEach((time, index) => ((now = time), progress("waiting", index, 4))));`,
  );
  const env = { ...process.env, TERM: "xterm" };
  const onTerminal = await new Started(["script", "-qec", `${process.execPath} ${script}`, "/dev/null"], { env }).ended;
  expect(onTerminal.stdout).toBe("\r\x1b[Ktracepin: waiting: 50%\r\x1b[K");
  expect(await new Started([process.execPath, script], { env }).ended).toEqual({ status: 0, stdout: "", stderr: "" });
});
