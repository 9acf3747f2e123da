// Every way of reading a trace of structs with text, against the time that babeltrace2 takes over the same events.

import { closeSync, openSync, readFileSync, rmSync } from "node:fs";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { CLI, compile, type Finished, judge, ROOT, SCRATCH, tracepin } from "./measure.js";

const SNAPSHOTS = Number(process.env.TRACEPIN_BENCH_SNAPSHOTS ?? 5_000_000);
/** The small trace has this many times fewer snapshots. */
const GROWTH = 10;
/** V8 lets its heap grow for some seconds, whatever is live. */
const MOST_MEMORY_GROWTH = 2;
const TRACEPOINT = "load collect *cargo";
/** Of the seven in structs.c. */
const PORT = "Valparaiso";
const OUTPUT = join(SCRATCH, "reading.out");

type Cost = Pick<Finished, "seconds" | "megabytes">;

interface Work {
  readonly name: string;
  readonly peer: "printing" | "counting";
  /** The most that it may take, as a share of the peer's time. Without one, only its growth is judged. */
  readonly share?: number;
  readonly command: (trace: string, snapshots: number) => string[];
}

/** What it prints is thrown away, as the peer's is. */
function costOf(command: readonly string[]): Cost {
  const [report, nowhere] = [join(SCRATCH, "reading.time"), openSync("/dev/null", "w")];
  const { status, stderr } = spawnSync("/usr/bin/time", ["--format=%e %M", `--output=${report}`, ...command], {
    stdio: ["ignore", nowhere, "pipe"],
    encoding: "utf8",
  });
  closeSync(nowhere);
  if (status !== 0) throw new Error(`${command.join(" ")} failed:\n${stderr}`);
  rmSync(OUTPUT, { recursive: true, force: true });
  const [seconds, kilobytes] = readFileSync(report, "utf8").split(" ").map(Number);
  return { seconds: seconds!, megabytes: kilobytes! / 1024 };
}

const cli = (...words: string[]): string[] => [process.execPath, CLI, ...words];

const WHERE = `cargo->port == "${PORT}" && cargo->number % 1000 == 2`;
const GROUPED = `SELECT "*cargo".port, count(*) AS calls FROM tp1 GROUP BY 1 ORDER BY 1`;
const LIBRARY = `import { openTrace } from ${JSON.stringify(join(ROOT, "dist/index.js"))};
let count = 0;
for (const { values } of openTrace(process.argv[1]).snapshots()) count += Number(values["*cargo"].port !== "");
process.exitCode = Number(count !== Number(process.argv[2]));`;

function worksOn(program: string): Work[] {
  const exported = (format: string, output: string): Work => ({
    name: `export --format ${format}`,
    peer: "printing",
    share: 0.5,
    command: (trace) => cli("export", trace, "--format", format, "-o", output),
  });
  // prettier-ignore
  return [
    { name: "dump", peer: "printing", share: 0.5, command: (trace) => cli("dump", trace) },
    { name: "dump --json", peer: "printing", share: 0.5, command: (trace) => cli("dump", trace, "--json") },
    { name: "trace", peer: "printing", share: 0.5,
      command: (_, snapshots) => cli("trace", "--on-full", "wait", "-e", TRACEPOINT, "--", program, String(snapshots)) },
    ...["csv", "chrome", "perfetto", "gdb", "tpin", "folded", "callgrind", "pprof"].map((format) => exported(format, "/dev/null")),
    // OTLP names each value in full at every snapshot, and so has several times the bytes of the others.
    { ...exported("otlp", "/dev/null"), share: 1 },
    { name: "export --redact", peer: "printing",
      command: (trace) => cli("export", trace, "--format", "tpin", "--redact", "port", "-o", "/dev/null") },
    ...["ctf", "parquet"].map((format) => exported(format, OUTPUT)),
    { name: "dump --where", peer: "counting", share: 0.5, command: (trace) => cli("dump", trace, "--where", WHERE) },
    { name: "query, grouped", peer: "counting", share: 0.75, command: (trace) => cli("query", trace, GROUPED) },
    { name: "tfind if", peer: "counting", 
      command: (trace, snapshots) => cli("replay", trace, "--batch", "--ex", `tfind if cargo->port != "" && cargo->number == ${snapshots - 1}`) },
    { name: "info", peer: "counting", command: (trace) => cli("info", trace) },
    { name: "report", peer: "counting", command: (trace) => cli("report", trace) },
    { name: "the library's snapshots()", peer: "printing",
      command: (trace, snapshots) => [process.execPath, "--input-type=module", "-e", LIBRARY, trace, String(snapshots)] },
  ];
}

/** structs.c gives call number `n` the port `n % 7`, and this port is the third. */
function checkAnswers(trace: string, snapshots: number): void {
  const numbers = Array.from({ length: snapshots }, (_, number) => number).filter((number) => number % 7 === 2);
  const lines = (...words: string[]): string[] =>
    tracepin(...words)
      .stdout.split("\n")
      .slice(0, -1);
  const isFiltered = lines("dump", trace, "--where", WHERE).length === numbers.filter((it) => it % 1000 === 2).length;
  const isGrouped = lines("query", trace, GROUPED, "--json").includes(`{"port":"${PORT}","calls":${numbers.length}}`);
  if (!isFiltered || !isGrouped) throw new Error("a filter or a query gave the wrong answer");
}

export function benchmarkReading(): void {
  const program = compile(join(ROOT, "bench/structs.c"), "structs");
  const recorded = (snapshots: number): string => {
    const trace = join(SCRATCH, `structs-${snapshots}.tpin`);
    tracepin("record", "-o", trace, "--on-full", "wait", "-e", TRACEPOINT, "--", program, String(snapshots));
    return trace;
  };
  const few = SNAPSHOTS / GROWTH;
  const [small, large, ctf] = [recorded(few), recorded(SNAPSHOTS), join(SCRATCH, "structs.ctf")];
  checkAnswers(small, few);
  tracepin("export", large, "--format", "ctf", "-o", ctf);
  const peers = {
    printing: costOf(["babeltrace2", ctf]).seconds,
    counting: costOf(["babeltrace2", ctf, "--component=sink.utils.counter", "--params=step=+0"]).seconds,
  };
  rmSync(ctf, { recursive: true });
  console.log(
    `${SNAPSHOTS} structs: babeltrace2 prints them in ${peers.printing} s, and counts them in ${peers.counting} s`,
  );

  for (const { name, peer, share: most, command } of worksOn(program)) {
    const [ofSmall, ofLarge] = [costOf(command(small, few)), costOf(command(large, SNAPSHOTS))];
    const share = ofLarge.seconds / peers[peer];
    const scales =
      ofLarge.seconds <= GROWTH * ofSmall.seconds && ofLarge.megabytes <= MOST_MEMORY_GROWTH * ofSmall.megabytes;
    const text = ({ seconds, megabytes }: Cost): string => `${seconds} s in ${megabytes.toFixed(0)} MB`;
    judge(
      `\`${name}\` ${most ? `takes at most ${most} of ${peer}, and ` : ""}grows no faster than the trace`,
      `${share.toFixed(2)} of ${peer}; ${text(ofLarge)}, and for a tenth ${text(ofSmall)}`,
      scales && share <= (most ?? Infinity),
    );
  }
}
