import { execFileSync } from "node:child_process";
import { copyFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { startProgram } from "../../support/process.js";
import { jsonLines, record, tracepin } from "../../support/tracepin.js";

function build(flags: string) {
  const plugin = compile("target/plugin.c", `gcc ${flags} -shared -fPIC`, "libplugin.so");
  const link = `-L${dirname(plugin)} -Wl,-rpath,${dirname(plugin)} -lplugin`;
  return { plugin, program: compile("target/uses_plugin.c", `gcc ${flags} ${link}`) };
}

const addressOf = (file: string, name: string) =>
  `0x${BigInt(`0x${new RegExp(`^(\\w+) [tT] ${name}$`, "m").exec(execFileSync("nm", [file], { encoding: "utf8" }))![1]}`).toString(16)}`;

/** The values of each tracepoint's snapshots. */
function valuesByTracepoint({ info, snapshots }: ReturnType<typeof record>) {
  return info.tracepoints.map(({ number }) =>
    snapshots.filter((it) => it.tracepoint === number).map((it) => it.values),
  );
}

test.each(["-O0 -g", "-O2 -g", "-O2 -g -no-pie"])("every form of location gives true values at %s", (flags) => {
  const { program, plugin } = build(flags);
  const steps = [{ step: 1 }, { step: 2 }];
  const scales = [2, 4].map((factor) => ({ factor, unit: "größe" }));
  const expected = {
    local_step: steps,
    "local_*p": steps,
    "uses_plugin.c:local_step": steps,
    "libplugin.so!plugin_scale": scales,
    plugin_scale: scales,
    "plugin.c:3": scales,
    "uses_plugin.c:8 collect doubled, calls": [
      { doubled: 2, calls: 40 },
      { doubled: 4, calls: 42 },
    ],
    "local_step+0 collect $edi": [{ $edi: 1 }, { $edi: 2 }],
    [`*${addressOf(program, "local_step")} collect $edi`]: [{ $edi: 1 }, { $edi: 2 }],
    [`libplugin.so!*${addressOf(plugin, "plugin_scale")} collect $edi`]: [{ $edi: 2 }, { $edi: 4 }],
  };

  expect(valuesByTracepoint(record(Object.keys(expected), program))).toEqual(Object.values(expected));
});

test("symbols alone give functions and the ABI's arguments", () => {
  const run = record(["local_step", "plugin_scale collect (char *)$arg1"], build("-O2").program);
  const [steps, scales] = valuesByTracepoint(run);
  expect(steps.map((values) => values.$arg0)).toEqual([1, 2]);
  expect(scales).toEqual([{ "(char *)$arg1": "größe" }, { "(char *)$arg1": "größe" }]);
  expect(run.snapshots[0]).toMatchObject({ function: "local_step", file: null, line: null });
});

test("a stripped program is traced with the debug file beside it, under a name with spaces", () => {
  const program = join(scratchDirectory(), "prögram ünder test");
  copyFileSync(build("-O2 -g").program, program);
  execFileSync("objcopy", ["--only-keep-debug", program, `${program}.debug`]);
  execFileSync("objcopy", ["--strip-all", `--add-gnu-debuglink=${program}.debug`, program]);
  expect(valuesByTracepoint(record("local_step", program))).toEqual([[{ step: 1 }, { step: 2 }]]);
});

test("an address collects the registers by default", () => {
  const { program } = build("-O2 -g -no-pie");
  const address = addressOf(program, "local_step");
  const { snapshots } = record(`*${address}`, program);
  expect(snapshots[1]).toMatchObject({ pc: address, values: { $rdi: 2, $rip: address } });
  expect(Object.keys(snapshots[1].values)).toEqual(expect.arrayContaining(["$rax", "$r15", "$rsp", "$eflags"]));
});

test("`list` shows a file's functions, and a process's with its libraries'", async () => {
  const { program } = build("-O2 -g");
  expect(jsonLines(tracepin(["list", program, "local_*", "--json"]).stdout)).toMatchObject([
    { function: "local_step", address: addressOf(program, "local_step"), file: "uses_plugin.c", line: 5 },
  ]);
  const running = await startProgram("target/stepper.c");
  const { stdout } = tracepin(["list", "-p", running.pid]);
  expect(stdout).toMatch(/stepper!batch_done {2}stepper\.c:13$/m);
  expect(stdout).toMatch(/libc\.so\.6!qsort /);
});

test("`scope` shows each site's method and variables", () => {
  const { program } = build("-O2 -g");
  expect(jsonLines(tracepin(["scope", program, "uses_plugin.c:8", "--json"]).stdout)).toMatchObject([
    {
      function: "local_step",
      line: 8,
      method: "jump",
      variables: [
        { name: "step", type: "int", readable: true },
        { name: "doubled", type: "int", readable: true },
      ],
    },
  ]);
});
