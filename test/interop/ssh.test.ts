// --ssh against Debian's sshd, in a root that has no Node, Python, libdw or debug files.

import { execFileSync } from "node:child_process";
import { appendFileSync, copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { inRoot, Sshd } from "../../bench/sshd.js";
import { ROOT, scratchDirectory } from "../support/compile.js";
import { childrenOf, descendantsOf, stateOf, statusOf, unlessGone } from "../support/process.js";
import { serverLine, strippedServer } from "../support/stripped.js";
import { FRONT, jsonLines, readTrace, Started, until, valuesOf } from "../support/tracepin.js";

const LINE = `server.c:${serverLine("MEASURED")}`;
let sshd: Sshd;
let debug: string[];
let folder: string;

function start(...words: (string | number)[]) {
  const env = { ...process.env, DEBUGINFOD_URLS: "", TRACEPIN_SSH: sshd.client };
  return new Started([FRONT, ...words.map(String)], { cwd: folder, env, detached: true });
}

const startServer = () => new Started(inRoot(sshd.root, ["/usr/bin/server"])).printed("ready");

/** Starts a command on a server, and waits until it is armed. */
const armed = (server: Started, command: string, ...words: (string | number)[]) =>
  start(command, "--ssh", "web", "-p", server.pid, ...debug, ...words).printed("tracing ");

async function serve(server: Started, requests: number | string, total: number) {
  server.send(`${requests}\n`);
  await server.printed(`total ${total}\n`);
}

async function succeeded(run: Started) {
  const ended = await run.ended;
  expect(ended.status, ended.stderr).toBe(0);
  return ended;
}

/** As Ctrl-C does, this signals ssh too. */
function stop(run: Started) {
  process.kill(-run.pid, "SIGINT");
  return succeeded(run);
}

const commandOf = (pid: number) => unlessGone(() => readFileSync(`/proc/${pid}/cmdline`, "utf8")) ?? "";
const hostSides = () => descendantsOf(process.pid).filter((pid) => /node\.bin\0.*\0serve\0/.test(commandOf(pid)));
const trace = (name = "trace.tpin") => readTrace(join(folder, name));

beforeAll(async () => {
  sshd = await new Sshd(join(ROOT, "build/interop/ssh"), scratchDirectory()).listen();
  const { program, debugDirectory } = strippedServer();
  copyFileSync(program, join(sshd.root, "usr/bin/server"));
  debug = ["--debug-dir", debugDirectory];
  folder = scratchDirectory();
});
afterEach(() => {
  sshd.mounts = "";
  folder = scratchDirectory();
});
afterAll(() => sshd.close());

describe("a run", () => {
  test("traces a stripped server by its source line, copies tracepin once, and spends little there", async () => {
    const server = await startServer();
    const before = stateOf(server.pid);
    const run = await armed(server, "record", "-e", `${LINE} if size > 3 collect size, *request, $stack`);
    expect(run.stderr).toContain("copying tracepin to web");
    expect(run.stderr).toContain(`tracing process ${server.pid} on web: 1 tracepoint`);
    await serve(server, 200_000, 60_000_300_000);
    await succeeded(start("ctl", "--ssh", "web", "-p", server.pid, "status"));
    const [side] = hostSides();
    const peaks = [side, ...childrenOf(side)].map((pid) => parseInt(statusOf(pid, "VmHWM")) / 1024);
    expect(peaks.reduce((sum, each) => sum + each)).toBeLessThan(120);
    await stop(run);
    expect(stateOf(server.pid)).toEqual(before);

    const info = JSON.parse((await succeeded(start("info", "--json", "trace.tpin"))).stdout);
    expect([info.frames + info.lost, info.stop, info.damage]).toEqual([199_999, "interrupted", []]);
    const [first] = jsonLines((await succeeded(start("dump", "--json", "--count", 1, "trace.tpin"))).stdout);
    expect(first).toMatchObject({ function: "measure", values: { size: 6, "*request": { id: 2, path: "/even" } } });
    expect(JSON.stringify(first.values)).toMatch(/"measure".*"serve".*"main"/);

    const again = await armed(server, "trace", "--json", "-e", "measure%return limit 1");
    await serve(server, 1, 60_000_900_003);
    const { stdout, stderr } = await succeeded(again);
    expect(stderr).not.toContain("copying");
    expect(valuesOf(jsonLines(stdout), "$retval")).toEqual([600_003]);
  });

  test("is steered by ctl", async () => {
    const server = await startServer();
    await succeeded(await armed(server, "record", "--background", "-e", "serve collect id"));
    const ctl = (...words: (string | number)[]) => start("ctl", "--ssh", "web", "-p", server.pid, ...words);
    await serve(server, 1, 3);
    await succeeded(ctl("add", `${LINE} collect size`));
    await succeeded(ctl("disable", 1));
    await serve(server, 1, 9);
    await succeeded(ctl("save", "so far.tpin"));
    expect((await ctl("add", "measur").ended).stderr).toContain("did you mean `measure`");
    expect((await start("ctl", "-p", server.pid, "status").ended).status).toBe(1);
    await succeeded(ctl("delete", 2));
    await serve(server, 1, 18);
    await succeeded(ctl("stop"));
    for (const name of ["so far.tpin", "trace.tpin"])
      expect(trace(name).snapshots.map(({ values }) => values)).toEqual([{ id: 1 }, { size: 6 }]);
  });

  test("whose connection drops leaves the program as it was, and the trace readable", async () => {
    const server = await startServer();
    const before = stateOf(server.pid);
    const run = await armed(server, "trace", "-o", "trace.tpin", "-e", "serve collect id");
    const [side] = hostSides();
    await serve(server, 3, 18);
    await run.printed("id = 3");
    sshd.dropConnections();
    const { status, stderr } = await run.ended;
    expect([status, stderr]).toEqual([1, expect.stringContaining("the connection to web was lost")]);
    await until(() => commandOf(side) === "");
    expect(stateOf(server.pid)).toEqual(before);
    expect([trace().info.stop, valuesOf(trace().snapshots, "id")]).toEqual(["cut", [1, 2, 3]]);
    await serve(server, 1, 30);
  });

  test("that is circular keeps its tail on the host until it is wanted", async () => {
    const server = await startServer();
    const run = await armed(server, "record", "--circular", "--max-size", "16K", "-e", "serve collect id");
    await serve(server, 100_000, 15_000_150_000);
    await succeeded(start("ctl", "--ssh", "web", "-p", server.pid, "save", "saved.tpin"));
    await stop(run);
    expect(trace().info.overwritten).toBeGreaterThan(0);
    for (const name of ["saved.tpin", "trace.tpin"]) expect(valuesOf(trace(name).snapshots, "id").at(-1)).toBe(100_000);
    await until(() => !readdirSync(join(sshd.root, "tmp")).some((name) => /^tracepin-\w{6}$/.test(name)));
  });

  test("launches a program whose words stay text, with its streams and its exit status", async () => {
    const word = "$(touch /tmp/expanded); 'é\n";
    const command = ["sh", "-c", 'printf %s "$0"; exec server', word];
    const run = start(
      "record",
      "--ssh",
      "web",
      ...debug,
      "--follow-forks",
      "--pending",
      "-e",
      `${LINE} collect size`,
      "--",
      ...command,
    );
    run.child.stdin.end("2\n");
    const { status, stdout, stderr } = await run.ended;
    expect([status, stdout, stderr]).toEqual([7, `${word}ready\ntotal 9\n`, expect.stringContaining("closing\n")]);
    expect(valuesOf(trace().snapshots, "size")).toEqual([3, 6]);
    expect(existsSync(join(sshd.root, "tmp/expanded"))).toBe(false);
  });

  test("on several hosts gives a file for each, whatever becomes of one", async () => {
    const hosts = ["web1", "nowhere", "web2"].flatMap((host) => ["--ssh", host]);
    const run = start("trace", ...hosts, ...debug, "--json", "-o", "t.tpin", "-e", "main%return", "--", "server");
    const { stdout, stderr } = await run.ended;
    expect(stderr).toMatch(/^nowhere: tracepin: cannot reach nowhere/m);
    expect(
      jsonLines(stdout)
        .map(({ ssh, values }) => `${ssh} ${values.$retval}`)
        .sort(),
    ).toEqual(["web1 7", "web2 7"]);
    expect(readdirSync(folder)).toEqual(["t.web1.tpin", "t.web2.tpin"]);
    expect(valuesOf(trace("t.web2.tpin").snapshots, "$retval")).toEqual([7]);
  });
});

describe("the other commands", () => {
  test("list and scope", async () => {
    const server = await startServer();
    const output = async (...words: string[]) =>
      (await succeeded(start(...words, "--ssh", "web", "-p", server.pid, ...debug))).stdout;
    expect(await output("list", "server!meas*")).toMatch(/server!measure +server\.c/);
    expect(await output("scope", LINE)).toContain("size: long");
  });

  test("script", async () => {
    const server = await startServer();
    const text = `
      pid$target::serve:entry { @ids[execname] = sum(arg0); }
      pid$target::measure:entry /request->id == 2/ { printf("%s %d\\n", stringof(request->path), uid); ustack(2); }
      END { printa("%s=%@d\\n", @ids); }`;
    const run = await armed(server, "script", "-q", "-n", text);
    await serve(server, 1000, 1_501_500);
    expect((await stop(run)).stdout).toMatch(/^\/even 0\n\s+server`measure\n\s+server`serve\+0x\w+\nserver=500500\n/);
  });

  test("profile", async () => {
    const server = await startServer();
    const run = await armed(server, "profile");
    await serve(server, "spin", 0);
    await stop(run);
    expect(trace().snapshots.map((it) => `${it.function} ${it.file}`)).toContain("spin server.c");
  });

  test("heap", async () => {
    const server = await startServer();
    const run = await armed(server, "heap");
    await serve(server, 5, 45);
    await stop(run);
    const { stdout } = await succeeded(start("export", "--format", "folded", "-o", "-", "trace.tpin"));
    expect(stdout).toMatch(/main;serve;measure\S* 5000$/m);
  });

  test("cover", async () => {
    const server = await startServer();
    const run = await armed(server, "cover");
    await serve(server, 1, 3);
    await stop(run);
    const lines = readFileSync(join(folder, "coverage.info"), "utf8").split("\n");
    expect(lines).toEqual(expect.arrayContaining([`DA:${serverLine("MEASURED")},1`, `DA:${serverLine("NEVER")},0`]));
  });

  test("stat", async () => {
    const server = await startServer();
    const run = await armed(server, "stat", "--within", "measure", "-e", "task-clock");
    await serve(server, 25, 975);
    expect((await stop(run)).stdout).toMatch(/\b25 calls/);
  });

  test("gdbserver", async () => {
    const server = await startServer();
    await serve(server, 2, 9);
    const commands = [`target remote | ${FRONT} gdbserver --ssh web -p ${server.pid}`, "print total", "detach"];
    const settings = ["set debuginfod enabled off", `set sysroot ${sshd.root}`].flatMap((it) => ["-iex", it]);
    const words = [...settings, "-s", join(debug[1], "server.debug"), "-e", join(sshd.root, "usr/bin/server")];
    const env = { ...process.env, TRACEPIN_SSH: sshd.client };
    const gdb = new Started(["gdb", "-nx", "-batch", ...words, ...commands.flatMap((it) => ["-ex", it])], { env });
    expect((await succeeded(gdb)).stdout).toContain("$1 = 9");
  });
});

describe("what goes wrong is named", () => {
  const list = (host: string, ...words: (string | number)[]) => start("list", "--ssh", host, ...words, "main").ended;

  test("another user's process needs --sudo, and sudo must agree", async () => {
    const server = await startServer();
    const target = ["-p", server.pid, ...debug];
    expect(await list("admin@web", ...target)).toMatchObject({ status: 1, stdout: "" });
    expect((await list("admin@web", "--sudo", ...target)).stdout).toContain("server!main");
    expect((await list("guest@web", "--sudo", ...target)).stderr).toContain("sudo on guest@web refused");
  });

  test("a debug file of another build", async () => {
    const server = await startServer();
    const other = strippedServer("gcc -O2 -g -Wl,--build-id").debugDirectory;
    const { status, stderr } = await start("record", "--ssh", "web", "-p", server.pid, "--debug-dir", other, "-e", LINE)
      .ended;
    expect([status, stderr]).toEqual([1, expect.stringContaining("another build")]);
    expect(readdirSync(folder)).toEqual([]);
  });

  test("a copy that has been changed is replaced", async () => {
    const server = await startServer();
    await list("web", "-p", server.pid);
    const installed = join(sshd.root, "root/.cache/tracepin/installed");
    appendFileSync(join(installed, readdirSync(installed)[0], "tracepin/dist/bundle/command.js"), "(");
    const { stdout, stderr } = await list("web", "-p", server.pid, ...debug);
    expect([stdout, stderr]).toEqual([expect.stringContaining("server!main"), expect.stringContaining("copying")]);
  });

  test("a home that is noexec or read-only", async () => {
    const server = await startServer();
    const mount = (path: string, flag: string) => `mount -t tmpfs -o ${flag},mode=755 none "$0${path}"\n`;
    sshd.mounts = mount("/root", "noexec");
    const elsewhere = await list("web", "-p", server.pid, ...debug);
    expect(elsewhere.stderr).toMatch(/cannot keep tracepin in \/root\/\.cache\S+: .*noexec/);
    expect(elsewhere.stdout).toContain("server!main");

    execFileSync("mkdir", [join(sshd.root, "var")]);
    sshd.mounts = ["/root", "/tmp", "/var"].map((path) => mount(path, "ro")).join("");
    const { status, stderr } = await list("web", "-p", server.pid);
    expect([status, stderr]).toEqual([1, expect.stringMatching(/no directory[^]*\/root.*Read-only file system/)]);
  });

  test("another architecture", async () => {
    writeFileSync(join(folder, "uname"), "#!/bin/sh\necho Linux aarch64\n", { mode: 0o755 });
    sshd.mounts = `mount --bind ${folder}/uname "$0/usr/bin/uname"`;
    expect((await list("web", "-p", 1)).stderr).toContain("web is Linux aarch64, and tracepin runs only on x86-64");
  });
});
