// Installs the package as users do, outside the checkout. Nothing here changes the checkout's dist/.

import { execFile, execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { compile, ROOT } from "../../support/compile.js";
import { jsonLines } from "../../support/tracepin.js";

const NOBODY = 65534;
const PATIENCE_MS = 400_000;
/** The oldest that Node 20 runs on. */
const OLDEST_GLIBC = 28;

const place = fs.mkdtempSync(join(tmpdir(), "tracepin-install-"));
fs.chmodSync(place, 0o755);
afterAll(() => fs.rmSync(place, { recursive: true, force: true }));

function directory(name: string) {
  fs.mkdirSync(join(place, name), { recursive: true });
  return join(place, name);
}

const ENVIRONMENT = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(config_(local_)?prefix|[^c])/.test(name)),
  ),
  DEBUGINFOD_URLS: "",
};

/** All that an install from the packed file may use. */
const WITHOUT_COMPILER = directory("path");
for (const tool of ["node", "npm", "sh"]) {
  const path = execFileSync("sh", ["-c", `command -v ${tool}`], { encoding: "utf8" }).trim();
  fs.symlinkSync(tool === "node" ? process.execPath : path, join(WITHOUT_COMPILER, tool));
}

async function run([file, ...args]: string[], cwd: string, env = {}, uid?: number) {
  return promisify(execFile)(file, args, { cwd, env: { ...ENVIRONMENT, ...env }, uid, gid: uid });
}

const install = (flags: string[], cwd: string, env = {}) =>
  run(["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...flags], cwd, env);

function filesOf(root: string) {
  const entries = fs.readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map((entry) => relative(root, join(entry.parentPath, entry.name)));
  return paths.filter((path) => !/^(node_modules|\.engine)\//.test(path)).sort();
}

const shop = join(place, "shop");
fs.copyFileSync(compile("../../examples/shop.c"), shop);

/** Gives the ids of three orders. */
async function recordShop(tracepin: string, cwd: string, env: object, uid?: number) {
  await run([tracepin, "record", "-e", "price_order collect order->id", "--", shop, "3"], cwd, env, uid);
  const { stdout } = await run([tracepin, "dump", "--json", "trace.tpin"], cwd, env, uid);
  return jsonLines(stdout).map(({ values }) => values["order->id"]);
}

const project = directory("project");
const packed = join(project, "node_modules/tracepin");
const packedCommand = join(project, "node_modules/.bin/tracepin");

/** A user who can write neither to the package nor to a home. */
const nobodys = join(place, "nobody");
const AS_NOBODY = { PATH: WITHOUT_COMPILER, HOME: "/nonexistent", XDG_CACHE_HOME: "", TMPDIR: nobodys };
const nobodysEngines = join(nobodys, `tracepin-${NOBODY}`);

describe("from the packed file", { timeout: PATIENCE_MS }, () => {
  beforeAll(async () => {
    const { stdout } = await run(["npm", "pack", "--ignore-scripts", "--pack-destination", place], ROOT);
    fs.writeFileSync(join(project, "package.json"), '{ "type": "module" }');
    await install([join(place, stdout.trim().split("\n").at(-1)!)], project, { PATH: WITHOUT_COMPILER });
  }, PATIENCE_MS);
  beforeEach(() => {
    fs.rmSync(nobodys, { recursive: true, force: true });
    fs.chownSync(directory("nobody"), NOBODY, NOBODY);
  });

  test("it installs with no compiler, and neither that nor `doctor` nor a default run fetches Frida", async () => {
    const { stdout } = await run(
      [packedCommand, "doctor"],
      nobodys,
      { ...AS_NOBODY, PATH: `${WITHOUT_COMPILER}:/bin` },
      NOBODY,
    );
    expect(stdout).toContain("ok      Frida is not installed");
    expect(await recordShop(packedCommand, nobodys, AS_NOBODY, NOBODY)).toEqual([1, 2, 3]);

    expect(fs.readdirSync(join(project, "node_modules"))).not.toContain("frida");
    expect(fs.existsSync(nobodysEngines)).toBe(false);
  });

  test.each([
    ["17.26.2", true],
    ["17.18.0", false],
  ])("the user's own `frida` %s is tried: %s", async (version, isTried) => {
    const frida = directory("project/node_modules/frida");
    onTestFinished(() => fs.rmSync(frida, { recursive: true }));
    fs.writeFileSync(join(directory("project/node_modules/frida/build"), "frida_binding.node"), "");
    fs.writeFileSync(join(frida, "package.json"), JSON.stringify({ version }));
    fs.writeFileSync(join(frida, "index.js"), "");
    const { stdout } = await run(
      [packedCommand, "doctor"],
      nobodys,
      { ...AS_NOBODY, PATH: `${WITHOUT_COMPILER}:/bin` },
      NOBODY,
    );
    expect(stdout).toContain(isTried ? "through the npm binding" : "Frida is not installed");
  });

  test("a user who may write neither there nor in a home gets an engine, which is not run once others could have changed it", async () => {
    const showMaps = [packedCommand, "record", "--agent", "-e", "libc.so.6!exit", "--", "/bin/cat", "/proc/self/maps"];
    expect((await run(showMaps, nobodys, AS_NOBODY, NOBODY)).stdout).toContain("frida-agent");
    expect(fs.readdirSync(nobodysEngines)).toEqual([expect.stringMatching(/^frida-[\d.]+$/)]);

    fs.chmodSync(nobodysEngines, 0o777);
    const withAgent = [packedCommand, "record", "--agent", "-e", "main", "--", shop, "1"];
    const failure = await run(withAgent, nobodys, AS_NOBODY, NOBODY).catch((error) => error);
    expect(failure).toMatchObject({ code: 1, stderr: expect.stringContaining(nobodysEngines) });
  });

  test("it has the manual, the examples and the page, and no sources or tests", () => {
    const files = filesOf(packed);
    expect(files).toEqual(expect.arrayContaining(["docs/tutorial.md", "examples/shop.c", "dist/page/index.html"]));
    expect(files.filter((file) => !/^(dist\/|docs\/|examples\/|README.md$|package.json$)/.test(file))).toEqual([]);
  });

  test("it has every module and package that the library and the command may load", async () => {
    const { dependencies } = JSON.parse(fs.readFileSync(join(packed, "package.json"), "utf8"));
    const { metafile } = await build({
      entryPoints: [
        "index.js",
        "cli/main.js",
        "agent/helper/binding-adapter.js",
        "tracer/clean-up.js",
        "bundle/command.js",
      ],
      absWorkingDir: join(packed, "dist"),
      bundle: true,
      packages: "external",
      platform: "node",
      format: "esm",
      outdir: "unused",
      write: false,
      metafile: true,
      logLevel: "silent",
    });
    const wanted = Object.values(metafile.inputs).flatMap(({ imports }) => imports.filter(({ external }) => external));
    const packages = new Set(wanted.map(({ path }) => /^(@[^/]+\/)?[^/]+/.exec(path)![0]));
    expect([...packages].filter((name) => !isBuiltin(name) && !(name in dependencies))).toEqual(["frida"]);
  });

  test("its native library loads wherever Node does", async () => {
    const symbolsOf = async (file: string, pattern: RegExp) => [
      ...(await run(["nm", "--dynamic", file], packed)).stdout.matchAll(pattern),
    ];
    const defined = await symbolsOf("/lib/x86_64-linux-gnu/libc.so.6", / [^U] (\w+)@+GLIBC_2\.(\d+)/g);
    const old = defined.filter(([, , minor]) => Number(minor) <= OLDEST_GLIBC).map(([, name]) => name);
    const needed = (await symbolsOf("dist/native/host.so", / U (\S+)/g)).map(([, name]) => name);
    expect(needed).toContain("free");
    expect(needed.filter((name) => !old.includes(name))).toEqual([]);
  });

  test("a strict TypeScript program compiles against its types, and runs", async () => {
    fs.copyFileSync(join(ROOT, "test/programs/library/consumer.ts"), join(project, "consumer.ts"));
    const options = ["--strict", "--exactOptionalPropertyTypes", "--module", "nodenext", "--lib", "es2022"];
    const nodeTypes = ["--typeRoots", join(ROOT, "node_modules/@types"), "--types", "node", "--skipDefaultLibCheck"];
    const compiling = run([join(ROOT, "node_modules/.bin/tsc"), ...options, ...nodeTypes, "consumer.ts"], project);
    expect((await compiling.catch((error) => error)).stdout).toBe("");

    const { stdout } = await run([process.execPath, "consumer.js", shop], project);
    expect(JSON.parse(stdout)).toEqual({ live: [1, 2], saved: [2], stop: "limit", failure: "no-process" });
  });
});

// It fetches every package and builds anew, so `npm run interop` has it.
const slowTest = test.runIf(process.env.TRACEPIN_INTEROP);

slowTest(
  "from a git URL, with --global, it builds the same package, which records",
  { timeout: PATIENCE_MS },
  async () => {
    // The working tree, whether or not it is committed.
    const repository = join(place, "tracepin.git");
    const git = ["git", "--git-dir", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"];
    await run(["git", "init", "--bare", repository], place);
    await run([...git, "--work-tree", ROOT, "add", "--all"], ROOT);
    await run([...git, "--work-tree", ROOT, "commit", "--no-gpg-sign", "--message", "Everything"], ROOT);

    const prefix = directory("prefix");
    await install(["--global", "--prefix", prefix, `git+file://${repository}`], place);
    expect(filesOf(join(prefix, "lib/node_modules/tracepin"))).toEqual(filesOf(packed));

    expect(await recordShop(join(prefix, "bin/tracepin"), directory("work"), {})).toEqual([1, 2, 3]);
  },
);
