// Go, attached to: the share of sites that take a jump, and what a hit costs, beside Delve.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { openTrace } from "tracepin";
import { debuggerEnvironment, DELVE, GO_ENVIRONMENT } from "./go-tools.js";
import { CLI, judge, median, nanosecondsIn, ROOT, ROUNDS, SCRATCH } from "./measure.js";
import { FLOOR, measurePeer } from "./peers.js";

const CALLS = 5e6;
const DELVE_CALLS = 2000;
const LEAST_JUMP_SHARE = 99;
const ENTRY = "main.work collect id, amount";
const WAYS = [
  { name: "an entry", tracepoints: [ENTRY], mostFloors: 2 },
  { name: "an entry with its return", tracepoints: [ENTRY, "main.work%return collect $duration"], mostFloors: 4 },
];

/** Gives all that the stream has had, once that holds `text`. */
function readUntil(stream: Readable, text: string): Promise<string> {
  let seen = "";
  return new Promise((resolve, reject) => {
    stream.on("data", (chunk) => (seen += String(chunk)).includes(text) && resolve(seen));
    stream.on("end", () => reject(new Error(`\`${text}\` never came:\n${seen}`)));
  });
}

function build(): string {
  const output = join(SCRATCH, "hot-go");
  execFileSync("go", ["build", "-o", output, join(ROOT, "bench/hot.go")], { env: GO_ENVIRONMENT });
  return output;
}

/** Gives what the program and tracepin printed, and the number of snapshots. */
async function attach(
  command: readonly string[],
  tracepoints: readonly string[],
): Promise<{ timed: string; armed: string; frames: number }> {
  const file = join(SCRATCH, "go.tpin");
  rmSync(file, { force: true });
  const program = spawn(command[0]!, command.slice(1));
  try {
    await readUntil(program.stderr, "ready");
    const flags = ["-p", String(program.pid), "--on-full", "wait", ...tracepoints.flatMap((it) => ["-e", it])];
    const run = spawn(process.execPath, [CLI, "record", "-o", file, ...flags]);
    const armed = await readUntil(run.stderr, "tracing ");
    program.stdin.write("\n");
    const timed = await readUntil(program.stderr, "ns/call");
    run.kill("SIGINT");
    await once(run, "close");
    const trace = openTrace(file);
    const { frames } = trace.info();
    trace.close();
    return { timed, armed, frames };
  } finally {
    program.kill("SIGKILL");
  }
}

async function measure(hot: string, tracepoints: readonly string[]): Promise<number> {
  const { timed, frames } = await attach([hot, String(CALLS)], tracepoints);
  if (frames !== CALLS * tracepoints.length) throw new Error(`${frames} snapshots of ${CALLS} calls`);
  return nanosecondsIn(timed);
}

/** It prints the arguments and the result of each call. */
function measureDelve(hot: string): string {
  if (!existsSync(DELVE)) return "not run: Delve is not installed";
  const flags = ["--check-go-version=false", "--exec", hot, "^main\\.work$", "--", String(DELVE_CALLS)];
  const env = debuggerEnvironment();
  const { stderr } = spawnSync(DELVE, ["trace", ...flags], { encoding: "utf8", env, cwd: SCRATCH });
  if (stderr.match(/main\.work => /g)?.length !== DELVE_CALLS) throw new Error(`Delve missed calls:\n${stderr}`);
  return `${nanosecondsIn(stderr).toFixed(0)} ns`;
}

async function judgeJumps(hot: string): Promise<void> {
  const { armed } = await attach([hot, "1"], ["net/http.* collect $task", "net/http.*%return collect $duration"]);
  const [sites, jumps] = /at (\d+) sites \((\d+) jumps/.exec(armed)!.slice(1).map(Number) as [number, number];
  const share = (100 * jumps) / sites;
  const target = `Go, attached, jumps at ${LEAST_JUMP_SHARE}% of the entries and returns of net/http`;
  judge(target, `${share.toFixed(2)}% of ${sites}`, share >= LEAST_JUMP_SHARE);
}

export async function benchmarkGo(): Promise<void> {
  const hot = build();
  const floors: number[] = [];
  const costs = WAYS.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    floors.push(Number(measurePeer(FLOOR)));
    for (const [index, { tracepoints }] of WAYS.entries()) costs[index]!.push(await measure(hot, tracepoints));
  }
  const floor = median(floors);
  WAYS.forEach(({ name, mostFloors }, index) => {
    const cost = median(costs[index]!);
    const measured = `${cost.toFixed(1)} ns against ${floor.toFixed(1)}: ${(cost / floor).toFixed(2)}`;
    judge(`Go, attached, ${name}, at most ${mostFloors} floors`, measured, cost <= mostFloors * floor);
  });
  console.log(`        Delve's trace, an entry with its return, once: ${measureDelve(hot)}`);
  await judgeJumps(hot);
}
