import { execSync } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compile, PROGRAMS, scratchDirectory } from "../support/compile.js";
import { NEW_GLIBC, ON_NEW_GLIBC } from "../support/libc.js";
import { attachTo, readTrace, record, Started, valuesOf } from "../support/tracepin.js";

const directory = join(PROGRAMS, "cases");
const cases = JSON.parse(readFileSync(join(directory, "cases.json"), "utf8"));

const LIBCS = [
  { title: "the system's libc", compiler: "gcc", file: () => "/libc.so.6", adapt: (build: string) => build },
  {
    title: "a new glibc",
    compiler: "gcc",
    file: () => realpathSync(join(NEW_GLIBC, "libc.so.6")),
    adapt: (build: string) => `${build} ${build.startsWith("rustc") ? "-C link-arg=" : ""}${ON_NEW_GLIBC}`,
  },
  {
    title: "musl",
    compiler: "musl-gcc",
    file: () => realpathSync("/lib/ld-musl-x86_64.so.1"),
    // Debian has no C++ or Rust library for musl.
    adapt: (build: string) => (build.startsWith("gcc") ? `musl-${build}` : undefined),
  },
];
const builds = LIBCS.flatMap((libc) =>
  cases.map((each: { build: string }) => ({ ...each, libc, build: libc.adapt(each.build) })),
).filter(({ build }) => build);

describe.each(builds)(
  "$name on $libc.title",
  ({ name, libc, build, location, collect, stdout, with_children, ...alone }) => {
    const program = join(scratchDirectory(), name);
    const tracepoint = `${location} collect ${collect.join(", ")}`;
    beforeAll(() => void execSync(build, { cwd: directory, env: { ...process.env, OUT: program } }));

    function expectValues({ info, snapshots }: ReturnType<typeof readTrace>, method: string, { hits, values } = alone) {
      expect(info).toMatchObject({ frames: hits, lost: 0, stop: "exited", tracepoints: [{ hits }] });
      for (const expression of collect) expect(valuesOf(snapshots, expression)).toEqual(values[expression]);
      if (method === "trap") for (const site of info.tracepoints[0].sites) expect(site.method).toBe("trap");
    }

    // A trap asks the same of libc either way, so the other libcs try it attached only.
    test.each(libc === LIBCS[0] ? ["auto", "trap"] : ["auto"])(
      "is unharmed and gives its values, launched, by %s",
      (method) => {
        const run = record(tracepoint, program, ["--method", method]);
        expect(run).toMatchObject({ status: 0, stdout });
        expectValues(run, method);
      },
    );

    test.each(["auto", "trap"])("is unharmed and gives its values, attached, by %s", async (method) => {
      const env = { LD_PRELOAD: compile("target/wait_at_start.c", `${libc.compiler} -shared -fPIC`) };
      const held = await new Started([program], { env }).printed("waiting");
      expect(readFileSync(`/proc/${held.pid}/maps`, "utf8")).toContain(libc.file());
      const run = await attachTo(held.pid, tracepoint, ["--method", method]);
      held.send();

      expect(await held.ended).toMatchObject({ status: 0, stdout });
      await run.ended;
      expectValues(readTrace(run.file), method);
    });

    test.each(with_children ? ["auto", "trap"] : [])(
      "gives its child's values too with --follow-forks, by %s",
      (method) => {
        const run = record(tracepoint, program, ["--method", method, "--follow-forks"]);
        expect(run).toMatchObject({ status: 0, stdout });
        expectValues(run, method, with_children);
        expect(new Set(run.snapshots.map(({ pid }) => pid)).size).toBe(2);
      },
    );
  },
);
