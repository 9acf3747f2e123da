// --container and --cgroup. The engines' commands are mocks, which take only the words that the tools document and answer
// in their forms. A cgroup is a directory with the kernel's files.

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { processesFor } from "../../host/command/group-targets.js";
import { attach } from "../../host/start.js";
import { USUAL_TABLES } from "../../host/tracer/buffer/tables.js";
import { compile, scratchDirectory } from "../support/compile.js";
import { childrenOf, startProgram, stateOf, statusOf } from "../support/process.js";
import {
  CLI,
  jsonLines,
  newTracePath,
  readTrace,
  Started,
  startTracepin,
  until,
  valuesOf,
} from "../support/tracepin.js";

const ID = "3e025dd50a72".padEnd(64, "c");
const OTHER_ID = "f84dd361f8dc".padEnd(64, "7");

function directoryOf(files: Record<string, string>, mode = 0o644) {
  const directory = scratchDirectory();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text, { mode });
  }
  return directory;
}

function mock(answers: Record<string, unknown>, otherwise: string) {
  const cases = Object.entries(answers).map(([words, answer]) => `"${words}") echo '${JSON.stringify(answer)}';;`);
  return `#!/bin/sh\ncase "$*" in\n${cases.join("\n")}\n*) ${otherwise};;\nesac\n`;
}

const running = (Pid: number) => ({ Status: "running", Running: true, Paused: false, Pid });

function docker(State: object, names = ["web"], Id = ID) {
  return mock(
    Object.fromEntries(names.map((name) => [`container inspect -- ${name}`, [{ Id, Name: "/web", State }]])),
    `echo '[]'; echo "Error response from daemon: No such container: $4" >&2; exit 1`,
  );
}

function podman(State: object, Id = ID) {
  return mock(
    { "container inspect -- web": [{ Id, Name: "web", State }] },
    `echo '[]'; echo "Error: no such container $4" >&2; exit 125`,
  );
}

function crictl(...pods: [pod: string, id: string, pid: number][]) {
  const containers = pods.map(([pod, id]) => ({
    id,
    metadata: { name: "web", attempt: 0 },
    state: "CONTAINER_RUNNING",
    labels: { "io.kubernetes.pod.name": pod, "io.kubernetes.pod.namespace": "shop" },
  }));
  const inspected = pods.map(([, id, pid]) => [`inspect --output json ${id}`, { status: { id }, info: { pid } }]);
  return mock({ "ps --output json": { containers }, ...Object.fromEntries(inspected) }, "exit 1");
}

/** The mocks are the whole PATH, so no real engine is asked. */
function install(commands: Record<string, string>) {
  const PATH = directoryOf(commands, 0o755);
  vi.stubEnv("PATH", PATH);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { env: { ...process.env, PATH, DEBUGINFOD_URLS: "" } };
}

/** In pid and mount namespaces of its own, with a mount that has its id. The child has yet another mount namespace. */
async function startContainer() {
  const script = `mount -t tmpfs ${ID} "$1" && { unshare -m sleep 1000 & exec "$0"; }`;
  const namespaces = ["unshare", "-pf", "--kill-child", "unshare", "-m"];
  const started = new Started([...namespaces, "sh", "-c", script, compile("target/stepper.c"), scratchDirectory()]);
  await started.printed("ready");
  const [first] = childrenOf(started.pid);
  const [child] = childrenOf(first);
  await until(() => readlinkSync(`/proc/${child}/exe`).endsWith("/sleep"));
  return { started, first, child };
}

const inContainer = (name: string, targets: string[] = [], command = "record") =>
  processesFor(command, { containers: [name], cgroups: [] }, targets);
const inCgroup = (path: string, targets: string[] = [], command = "record") =>
  processesFor(command, { containers: [], cgroups: [path] }, targets);

const failureOf = (finding: Promise<unknown>) =>
  finding.then(
    (pids) => `found ${pids}`,
    ({ message, hints }) => [message, ...hints].join("\n"),
  );

describe("--container", () => {
  test("is traced, listed and steered by its name alone", async () => {
    const { started, first, child } = await startContainer();
    const before = stateOf(first);
    const options = { ...install({ docker: docker(running(first)) }), cwd: scratchDirectory() };
    const run = (...words: string[]) => startTracepin([...words, "--container", "web"], options);

    const recording = await run("record", "-e", "step collect index").printed("tracing ");
    started.send("3\n");
    await started.printed("did 3");
    expect(await run("ctl", "stop").ended).toMatchObject({ status: 0 });
    await recording.ended;

    const { info, snapshots } = readTrace(join(options.cwd, "trace.tpin"));
    expect(info.processes.map(({ pid }) => pid)).toEqual([first, child]);
    expect(valuesOf(snapshots, "index")).toEqual([0, 1, 2]);
    expect(stateOf(first)).toEqual(before);
    expect((await run("list", "-p", "stepper", "batch_*").ended).stdout).toContain("batch_done");
  });

  test("each engine finds it, and -p chooses by name or by either pid", async () => {
    const { first, child } = await startContainer();
    await startProgram("target/stepper.c");
    const engines = {
      docker: docker(running(first), ["web", ID.slice(0, 12)]),
      podman: podman(running(first)),
      crictl: crictl(["front-1", ID, first]),
    };
    for (const [command, text] of Object.entries(engines)) {
      install({ [command]: text });
      expect(await inContainer("web"), command).toEqual([first, child]);
    }
    install(engines);
    for (const name of ["web", "podman:web", ID.slice(0, 12), "front-1/web", "shop/front-1/web", `containerd://${ID}`])
      expect(await inContainer(name), name).toEqual([first, child]);
    for (const target of ["stepper", "1", String(first)])
      expect(await inContainer("docker:web", [target])).toEqual([first]);
    expect(await failureOf(inContainer("web", ["node"]))).toMatch(/^no process of container `web` matches -p node/);
    expect(await failureOf(inContainer("web", [], "scope"))).toMatch(
      new RegExp(`choose one with -p\n${first} .*stepper\n${child}  sleep 1000$`),
    );
  });

  test("a name that several containers have is refused, with the names that tell them apart", async () => {
    install({ docker: docker(running(1)), podman: podman(running(1), OTHER_ID) });
    expect(await failureOf(inContainer("web"))).toMatch(/^2 containers .*\ndocker:web\npodman:web$/);
    install({ crictl: crictl(["front-1", ID, 1], ["front-2", OTHER_ID, 1]) });
    expect(await failureOf(inContainer("web"))).toMatch(/\ncri:shop\/front-1\/web\ncri:shop\/front-2\/web$/);
    expect(await failureOf(inContainer("w.b"))).toContain("crictl: no running container has that name");
  });

  test("a pid that is another machine's is not taken for a process of this one", async () => {
    const bystander = await startProgram("target/stepper.c");
    const { first } = await startContainer();
    for (const engine of [docker(running(bystander.pid)), docker(running(first), ["web"], OTHER_ID)]) {
      install({ docker: engine });
      expect(await failureOf(inContainer("web"))).toContain("no such process of it is to be seen here");
    }
    install({ docker: docker({ ...running(first), Status: "paused", Paused: true }) });
    expect(await failureOf(inContainer("web"))).toContain("container `web` is paused");
  });

  test.each([
    ["no engine", {}, "asks docker or podman or crictl for the container, and none is on the PATH"],
    ["no such container", { docker: docker({}, []) }, "docker: Error response from daemon: No such container: web"],
    ["one that has ended", { podman: podman({ Status: "exited", Pid: 0 }) }, "podman: it is not running, but exited"],
    ["an engine that is down", { docker: mock({}, "echo Cannot connect >&2; exit 1") }, "docker: Cannot connect"],
    ["an answer that is no JSON", { crictl: mock({}, "echo hello") }, "crictl: its answer is not JSON"],
    ["a runtime that gives no pid", { crictl: crictl(["front-1", ID, 0]) }, "does not say which process"],
  ])("the message names the cause: %s", async (_, commands, message) => {
    install(commands);
    expect(await failureOf(inContainer("web"))).toContain(message);
  });

  test("a short name is not taken for the start of an id", async () => {
    install({ docker: docker(running(1), ["3e"]) });
    expect(await failureOf(inContainer("3e"))).toContain("that begins the id of `web`");
  });

  test.each(["", "--help", "-l", "a b", "a;b", "$(id)", "../images/web", "web\n", "lxc:web"])(
    "no engine is given %j",
    async (name) => {
      const mark = join(scratchDirectory(), "asked");
      install({ docker: mock({}, `: > ${mark}`) });
      expect(await failureOf(inContainer(name))).toContain(`no container can be named ${JSON.stringify(name)}`);
      expect(existsSync(mark)).toBe(false);
    },
  );
});

describe("--cgroup", () => {
  test("a script runs in the processes of a cgroup and of those below it", async () => {
    const programs = await Promise.all([0, 1, 2].map(() => startProgram("target/stepper.c")));
    const [top, below] = programs.map(({ pid }) => pid);
    const cgroup = directoryOf({
      "my café; $HOME/cgroup.procs": `${top}\n0\n${process.pid}\n`,
      "my café; $HOME/a/cgroup.procs": "",
      "my café; $HOME/a/b/cgroup.procs": `${below}\n`,
    });
    const words = ["script", "--json", "-n", "pid$target::step:entry { @[pid] = count(); }"];
    const run = await startTracepin([...words, "--cgroup", join(cgroup, "my café; $HOME")]).printed("tracing ");
    programs.forEach((program, index) => program.child.stdin.end(`${index + 1}\n`));

    const rows = jsonLines((await run.ended).stdout).map(({ keys, value }) => [keys[0], value]);
    expect(rows).toEqual([
      [top, 1],
      [below, 2],
    ]);
  });

  test("a run goes on without a process that is refused or has ended, and says which was refused", async () => {
    const [stopped, gone, ending, fit] = await Promise.all([0, 1, 2, 3].map(() => startProgram("target/stepper.c")));
    stopped.child.kill("SIGSTOP");
    gone.child.stdin.end();
    await Promise.all([gone.ended, until(() => statusOf(stopped.pid, "State").startsWith("T"))]);
    const start = (programs: Started[], tracepoint: string, options = {}) =>
      attach(
        programs.map(({ pid }) => pid),
        { tracepoints: [tracepoint], areOfGroup: true, ...options },
      );
    const leftOut = `process ${stopped.pid} is left out: process ${stopped.pid} is stopped`;
    await expect(start([gone, stopped], "step")).rejects.toThrow(`process ${stopped.pid} is stopped`);
    await expect(start([stopped, fit], "absent")).rejects.toMatchObject({ hints: expect.arrayContaining([leftOut]) });

    // This is asked between planning and the first change.
    const tableSizes = () => {
      ending.child.kill("SIGKILL");
      while (!statusOf(ending.pid, "State").startsWith("Z"));
      return USUAL_TABLES;
    };
    const output = newTracePath();
    const session = await start([stopped, gone, ending, fit], "step collect index", { output, tableSizes });
    fit.child.stdin.end("2\n");
    await session.finished;
    expect(session.warnings).toEqual([leftOut]);
    expect(readTrace(output).snapshots.map(({ pid, values }) => [pid, values.index])).toEqual([
      [fit.pid, 0],
      [fit.pid, 1],
    ]);
  });

  test("the rest of tracepin's pipeline is left out", async () => {
    const { pid } = await startProgram("target/stepper.c");
    const cgroup = directoryOf({ "cgroup.procs": `${pid}\n` });
    execFileSync("mkfifo", [join(cgroup, "first"), join(cgroup, "second")]);
    const reader = (turn: string) => `sh -c 'echo $$ >> cgroup.procs; echo > ${turn}; exec cat'`;
    const script = `{ read _ < first; read _ < second; "$@" 2>&1; } | ${reader("first")} | ${reader("second")}`;
    const words = [process.execPath, CLI, "list", "--cgroup", cgroup, "-p", "cat"];
    const { stdout } = await new Started(["sh", "-c", script, "sh", ...words], { cwd: cgroup }).ended;
    expect(stdout).toMatch(new RegExp(`it has these\n  ${pid}  \\S+stepper\n$`));
  });

  test("`list` takes any one of the processes that run the same program, and `gdbserver` does not", async () => {
    const pids = (await Promise.all([0, 1].map(() => startProgram("target/stepper.c")))).map(({ pid }) => pid);
    const cgroup = directoryOf({ "cgroup.procs": pids.join("\n") });
    expect(await inCgroup(cgroup, [], "list")).toEqual([Math.min(...pids)]);
    expect(await failureOf(inCgroup(cgroup, [], "gdbserver"))).toContain("this command takes one process");
    expect(await inCgroup(cgroup, [String(pids[1])], "gdbserver")).toEqual([pids[1]]);
  });

  test.each([
    ["is paused", { "cgroup.events": "populated 1\nfrozen 1\n" }],
    ["is paused", { "freezer.state": "FROZEN\n" }],
    ["holds every process of the machine", { "cgroup.controllers": "cpu memory\n" }],
    ["holds every process of the machine", { release_agent: "\n" }],
    ["has no process", { "cgroup.procs": "" }],
  ])("one that %s is refused", async (message, files) => {
    const { pid } = await startProgram("target/stepper.c");
    expect(await failureOf(inCgroup(directoryOf({ "cgroup.procs": `${pid}\n`, ...files })))).toContain(message);
  });

  test("a path that is no cgroup is refused, and so is a program beside a cgroup", async () => {
    for (const path of ["", scratchDirectory(), "/../nowhere/.."])
      expect(await failureOf(inCgroup(path))).toContain("no cgroup is at");
    const { pid } = await startProgram("target/stepper.c");
    const cgroup = directoryOf({ "cgroup.procs": `${pid}\n` });
    expect(await startTracepin(["record", "-e", "step", "--cgroup", cgroup, "--", "true"]).ended).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("both --cgroup and a program"),
    });
  });
});
