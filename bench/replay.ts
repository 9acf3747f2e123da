// How long `tfind N` takes to answer in a long trace, from sending the line to reading its result.

import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { CLI, compile, judge, median, MEMORY_TARGET_MB, PEERS, SCRATCH, tracepin } from "./measure.js";
import { peakMegabytesOf } from "./memory.js";

const SNAPSHOTS = 20e6;
const JUMPS = 40;
const TARGET_MS = 100;
/** Spreads the jumps evenly, and never two near each other. */
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

class Replay {
  readonly #process;
  readonly #lines: AsyncIterator<string>;

  constructor(file: string) {
    this.#process = spawn(process.execPath, [CLI, "replay", file], { stdio: ["pipe", "pipe", "inherit"] });
    this.#lines = createInterface({ input: this.#process.stdout })[Symbol.asyncIterator]();
  }

  get peakMegabytes(): number {
    return peakMegabytesOf(this.#process.pid!);
  }

  /** In milliseconds. `expression` must then be `expected`. */
  async time(command: string, expression: string, expected: number): Promise<number> {
    const start = performance.now();
    this.#process.stdin.write(`${command}\nprintf "answer %ld\\n", ${expression}\n`);
    for (let line; !(line = await this.#lines.next()).done;) {
      if (line.value === `answer ${expected}`) return performance.now() - start;
      if (line.value.startsWith("answer")) break;
    }
    throw new Error(`after ${command}, ${expression} is not ${expected}`);
  }

  close(): void {
    this.#process.stdin.end();
  }
}

export async function benchmarkReplay(snapshots = SNAPSHOTS): Promise<void> {
  const file = join(SCRATCH, "replay.tpin");
  const program = compile(join(PEERS, "hot.c"), "hot");
  tracepin(
    "record",
    "-o",
    file,
    "--on-full",
    "wait",
    "-e",
    "work collect id, amount",
    "-e",
    "done",
    "--",
    program,
    String(snapshots),
  );

  const replay = new Replay(file);
  const opening = await replay.time("tfind none", "$trace_frame", -1);
  const jumps: number[] = [];
  for (let jump = 1; jump <= JUMPS; jump++) {
    const frame = Math.floor(((jump * GOLDEN_RATIO) % 1) * snapshots);
    jumps.push(await replay.time(`tfind ${frame}`, "id", frame));
  }
  const search = await replay.time("tfind none\ntfind tracepoint 2", "$trace_frame", snapshots);
  const tested = Math.floor(snapshots / 20);
  const filter = await replay.time(`tfind start\ntfind if id == ${tested}`, "$trace_frame", tested);
  const { peakMegabytes } = replay;
  replay.close();
  rmSync(file);

  const millionsASecond = (frames: number, milliseconds: number): string => (frames / milliseconds / 1000).toFixed(1);
  console.log(`replay opens ${snapshots} snapshots in ${opening.toFixed(0)} ms, its own start included`);
  console.log(`tfind tracepoint passes ${millionsASecond(snapshots, search)} million a second`);
  console.log(`tfind if tests ${millionsASecond(tested, filter)} million a second`);
  const slowest = Math.max(...jumps);
  judge(
    `tfind N answers within ${TARGET_MS} ms`,
    `${median(jumps).toFixed(0)} ms, and ${slowest.toFixed(0)} ms at worst`,
    slowest <= TARGET_MS,
  );
  judge(
    `replay stays under ${MEMORY_TARGET_MB} MB`,
    `${peakMegabytes.toFixed(0)} MB`,
    peakMegabytes < MEMORY_TARGET_MB,
  );
}
