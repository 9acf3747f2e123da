// A plan is plain data that fits every process of the same files.

import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { expect, test } from "vitest";
import { CachingPlanner } from "../../host/compile/planner.js";
import { Tracepoints } from "../../host/compile/tracepoints.js";
import { attach, launch } from "../../host/start.js";
import { settle } from "../../host/tracer/options.js";
import { PROGRAMS, scratchDirectory } from "../support/compile.js";
import { newTracePath, readTrace, Started } from "../support/tracepin.js";

const tracepoints = [
  "ring_up collect *order, takings, &takings == (long *)$rip",
  "with_tax if amount > 10 collect amount, percent, tax_collected",
  "with_tax%return collect $retval",
];

/** Each has its debug information in a file beside it. */
function build() {
  const directory = scratchDirectory();
  const run = (command: string) => execFileSync("sh", ["-c", command], { cwd: directory });
  run(`gcc -O2 -g -shared -fPIC ${PROGRAMS}/plan/tax.c -o libtax.so`);
  run(`gcc -O2 -g -pie -fPIE ${PROGRAMS}/plan/till.c -o till -L. -ltax -Wl,-rpath,${directory}`);
  const debugFiles = ["libtax.so", "till"].map((name) => {
    run(`objcopy --only-keep-debug ${name} ${name}.debug && objcopy -S --add-gnu-debuglink=${name}.debug ${name}`);
    return join(directory, `${name}.debug`);
  });
  return { directory, till: join(directory, "till"), debugFiles };
}

const startTill = (till: string) => new Started([till]).printed("ready");

test("a plan that was written out traces two processes, with the debug files gone", async () => {
  const { directory, till, debugFiles } = build();
  const planFile = join(directory, "plan");
  const { pid } = await startTill(till);
  const plans = new Map();
  const [planner, settings] = [new CachingPlanner({ plans }), settle({ tracepoints })];
  const request = { pid, modules: planner.modulesOf(pid), tracepoints: Tracepoints.of(settings), settings };
  planner.plan([{ ...request, isStarting: false }], [1, 2, 3]);
  planner.close();
  writeFileSync(planFile, serialize(plans));
  for (const file of debugFiles) rmSync(file);
  await expect(attach(pid, { tracepoints })).rejects.toThrow(/no function `ring_up`/);

  const addresses = new Set();
  for (const quantity of [3, 5]) {
    const program = await startTill(till);
    const output = newTracePath();
    const session = await attach(program.pid, { tracepoints, output, plans: deserialize(readFileSync(planFile)) });
    program.child.stdin.end(`1\n${quantity}\n`);
    await session.finished;

    expect((await program.ended).stdout).toContain(`takings ${12 + 12 * quantity},`);
    const { snapshots } = readTrace(output);
    expect(snapshots.map(({ values }) => Object.values(values))).toEqual([
      [{ item: "tea", quantity: 1 }, 0, 0],
      [12],
      [{ item: "tea", quantity }, 12, 0],
      [10 * quantity, 20, 2],
      [12 * quantity],
    ]);
    for (const { pc } of snapshots) addresses.add(pc);
  }
  expect(addresses.size, "both modules lie elsewhere in each process").toBe(6);
});

test("each exec of a program reuses its plan, until the file is replaced", async () => {
  const { directory, till } = build();
  const [output, plans] = [newTracePath(), new Map()];
  const changed = join(directory, "changed.c");
  writeFileSync(
    changed,
    readFileSync(join(PROGRAMS, "plan/tax.c"), "utf8").replace(
      "static int percent = 20",
      "long pad[99] = {1};\nstatic int percent = 50",
    ),
  );
  execFileSync("gcc", ["-O2", "-g", "-shared", "-fPIC", changed, "-o", join(directory, "dearer.so")]);
  copyFileSync("/bin/cp", join(directory, "cp"));
  writeFileSync(join(directory, "input"), "2\n");
  const ringUp = `${till} <input >/dev/null`;
  const script = `cd ${directory}; ${ringUp}; ${ringUp}; ${ringUp}; ./cp dearer.so libtax.so; ${ringUp}`;

  const options = { tracepoints: ["with_tax collect percent"], followForks: true, pending: true, output, plans };
  await (await launch(["sh", "-c", script], options)).exitStatus();

  expect(readTrace(output).snapshots.map(({ values }) => values.percent)).toEqual([20, 20, 20, 50]);
  expect([...plans.values()].filter(({ probes }) => probes.length > 0)).toHaveLength(2);
});

/** Runs a script among the plugins, and gives each snapshot's values. */
async function valuesFrom(script: string, ...tracepoints: string[]) {
  const [directory, output] = [scratchDirectory(), newTracePath()];
  const library = `gcc -O2 -g -shared -fPIC ${PROGRAMS}/plan/counter.c`;
  const program = `gcc -O2 -g ${PROGRAMS}/plan/plugins.c`;
  const build = `${library} -o counter.so && ${library} -DPADDING -o padding.so && ${program} -o plugins`;
  const twins = `${library} -Dvalue=first -o first.so && ${library} -Dvalue=other -o other.so && touch -d @1 first.so other.so`;
  execFileSync("sh", ["-c", `${build} && ${twins}`], { cwd: directory });
  const options = { tracepoints, followForks: true, pending: true, output };
  await (await launch(["sh", "-c", `cd ${directory}; ${script}`], options)).exitStatus();
  return readTrace(output).snapshots.map(({ values }) => values);
}

test("a library's thread-local is found wherever each load has put it", async () => {
  const script = "./plugins ./counter.so close ./padding.so ./counter.so; ./plugins ./padding.so ./counter.so";
  expect(await valuesFrom(script, "show collect value, counted")).toEqual(
    [10, 40, 20].map((value) => ({ value, counted: value })),
  );
});

test("a file that is overwritten with its old size and mtime gets a new plan", async () => {
  const script = "for it in first other; do cp -p $it.so same.so; ./plugins ./same.so; done";
  expect(await valuesFrom(script, "show collect $args")).toEqual([{ first: 10 }, { other: 10 }]);
});

test.each(["touch", "rename"])("after a %s of the program's file, a new library is still armed", async (change) => {
  const values = await valuesFrom(`./plugins ${change} ./counter.so`, "tenfold collect value", "show collect counted");
  expect(values).toEqual([{ value: 2 }, { counted: 20 }]);
});
