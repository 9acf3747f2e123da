import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import type { ProgramOptions } from "../../host/symbols/program.js";
import { compile, PROGRAMS, scratchDirectory } from "../support/compile.js";
import { lineWith, named, open, refusal } from "./support/hits.js";

const SOURCE = "debuginfo/arguments.c";
const PARAMETERS = ["struct pair p", "struct mixed m", "struct floats f", "union either u", "struct flags bits"];

function parametersIn(path: string, options?: ProgramOptions) {
  const program = open(path, options);
  const [site] = program.resolve(named("small_structs"));
  return site.scope().parameters.map((it) => `${it.type.name} ${it.name}`);
}

function expectDescribed(path: string, options?: ProgramOptions) {
  expect(parametersIn(path, options)).toEqual(PARAMETERS);
  const line = lineWith(SOURCE, "// shadowed");
  expect(open(path, options).resolve(line)).toMatchObject([{ position: { function: "with_locals", line: line.line } }]);
}

/** A program without debug information, and its debug file in another directory. */
function separated(command = "gcc -O2 -g", link = false) {
  const [built, path, debugFile] = [
    compile(SOURCE, command),
    join(scratchDirectory(), "program"),
    join(scratchDirectory(), "linked.dbg"),
  ];
  execFileSync("objcopy", ["--only-keep-debug", built, debugFile]);
  execFileSync("objcopy", ["--strip-debug", ...(link ? [`--add-gnu-debuglink=${debugFile}`] : []), built, path]);
  return { path, debugFile };
}

// prettier-ignore
test.each([
  "gcc -O2 -g -gz=zlib", "gcc -O2 -g -gz=zlib-gnu", "gcc -O2 -g -gdwarf64", "gcc -O2 -g -static", "gcc -O2 -g -fuse-ld=gold",
  "gcc -O2 -g -ffunction-sections -Wl,--gc-sections", "gcc -O2 -g -gsplit-dwarf", "gcc -O2 -gdwarf-3",
])("debug information is read as %s writes it", (command) => expectDescribed(compile(SOURCE, command)));

test.each(["-gdwarf-4", "-gdwarf-5"])(
  "clang's split files are read with %s, and named when they are gone",
  (version) => {
    const object = compile(SOURCE, `clang -O2 ${version} -gsplit-dwarf -c`, "arguments.o");
    const path = join(dirname(object), "arguments");
    execFileSync("clang", [object, "-o", path]);
    expectDescribed(path);
    rmSync(join(dirname(object), "arguments.dwo"));
    expect(open(path).resolve(named("wide"))[0].scope().debugInfoAdvice?.()[0]).toMatch(/is in .*arguments\.dwo/);
  },
);

test.each(["-g", "-gsplit-dwarf"])(
  "a moved program whose sections are inflated in threads is read, with %s",
  (flag) => {
    const cwd = scratchDirectory();
    const [built, shipped] = [join(cwd, "built"), join(cwd, "shipped")];
    mkdirSync(built);
    writeFileSync(join(built, "bulk"), randomBytes(128 * 1024).toString("hex"));
    execFileSync("gcc", ["-O2", "-g", flag, join(PROGRAMS, SOURCE), "-o", "program"], { cwd: built });
    execFileSync("objcopy", ["--add-section", ".debug_bulk=bulk", "program"], { cwd: built });
    execFileSync("objcopy", ["--compress-debug-sections=zlib", "program"], { cwd: built });
    renameSync(built, shipped);
    expectDescribed(join(shipped, "program"));
  },
);

test("a debug file is found by build id in a debug directory", () => {
  const { path, debugFile } = separated();
  const id = /Build ID: (\w+)/.exec(execFileSync("readelf", ["-n", path], { encoding: "utf8" }))![1];
  const root = scratchDirectory();
  mkdirSync(join(root, ".build-id", id.slice(0, 2)), { recursive: true });
  renameSync(debugFile, join(root, ".build-id", id.slice(0, 2), `${id.slice(2)}.debug`));
  expect(open(path).modules[0].buildId).toBe(id);
  expectDescribed(path, { debugDirectories: [root] });
});

test.each(["sha1", "none"])("a debug link is followed only to the right file, with build id %s", (id) => {
  const { path, debugFile } = separated(`gcc -O2 -g -Wl,--build-id=${id}`, true);
  expectDescribed(path, { debugDirectories: [dirname(debugFile)] });
  const beside = join(dirname(path), "linked.dbg");
  copyFileSync(separated(`gcc -O1 -g -Wl,--build-id=${id}`).debugFile, beside);
  expect(parametersIn(path)).toEqual([]);
  copyFileSync(debugFile, beside);
  expectDescribed(path);
});

test("what dwz moved to a shared file is read", () => {
  const directory = scratchDirectory();
  copyFileSync(compile(SOURCE, "gcc -O2 -g"), join(directory, "one"));
  copyFileSync(compile(SOURCE, "gcc -O1 -g"), join(directory, "two"));
  execFileSync("dwz", ["-m", "shared.dwz", "one", "two"], { cwd: directory });
  expect(readdirSync(directory)).toContain("shared.dwz");
  const elsewhere = scratchDirectory();
  renameSync(join(directory, "shared.dwz"), join(elsewhere, "shared.dwz"));
  const options = { debugDirectories: [elsewhere] };
  expectDescribed(join(directory, "one"), options);
  const scope = open(join(directory, "two"), options).resolve(named("main"))[0].scope();
  expect(scope.type("struct big")?.size).toBe(32);
});

test("a debug file is fetched from a debuginfod server", async () => {
  const { path, debugFile } = separated();
  const placeholder = createServer().listen(0, "127.0.0.1");
  await once(placeholder, "listening");
  const { port } = placeholder.address() as AddressInfo;
  await once(placeholder.close(), "close");
  const server = spawn("debuginfod", ["-p", `${port}`, "-d", ":memory:", "-F", dirname(debugFile)], {
    stdio: "ignore",
  });
  onTestFinished(() => {
    server.kill("SIGKILL");
    vi.unstubAllEnvs();
  });
  await once(server, "spawn");
  const url = `http://127.0.0.1:${port}`;
  const served = async () => (await fetch(`${url}/buildid/${open(path).modules[0].buildId}/debuginfo`)).status;
  await expect.poll(served, { timeout: 60_000 }).toBe(200);
  vi.stubEnv("DEBUGINFOD_URLS", url);
  vi.stubEnv("DEBUGINFOD_CACHE_PATH", join(scratchDirectory(), "cache"));
  vi.stubEnv("no_proxy", "127.0.0.1");
  expectDescribed(path);
});

test("without debug information symbols still work, and the way to get it is named", () => {
  const program = open(separated().path);
  const [site] = program.resolve(named("wide"));
  expect(site).toMatchObject({ kind: "call", position: { function: "wide" } });
  expect(site.scope().debugInfoAdvice?.().join()).toMatch(
    /program has no debug information: build it with -g.*--debug-dir/,
  );
  expect(refusal(() => program.resolve(lineWith(SOURCE, "// shadowed")))).toMatch(/build it with -g.*\n.*still work/);
  expect(refusal(() => open("/usr/bin/sort").resolve(named("compare_lines")))).toMatch(/install coreutils-dbgsym/);
});
