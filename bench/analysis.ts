// `report` and `query` on a large trace, against the time that babeltrace2 takes only to count its events.

import { join } from "node:path";
import { compile, type Finished, judge, PEERS, run, SCRATCH, tracepin } from "./measure.js";

const SNAPSHOTS = Number(process.env.TRACEPIN_BENCH_SNAPSHOTS ?? 20_000_000);
const TARGET = { share: 0.25, megabytes: 1024 };

function check(subject: string, found: unknown, wanted: number): void {
  if (found !== wanted) throw new Error(`${subject} counted ${String(found)}, and not ${wanted}`);
}

function measure(tracepoints: readonly string[], queries: readonly string[]): void {
  const calls = SNAPSHOTS / tracepoints.length;
  const [trace, ctf] = [join(SCRATCH, "large.tpin"), join(SCRATCH, "large.ctf")];
  const program = [compile(join(PEERS, "hot.c"), "hot"), String(calls)];
  tracepin(
    "record",
    "-o",
    trace,
    "--on-full",
    "wait",
    ...tracepoints.flatMap((each) => ["-e", each]),
    "--",
    ...program,
  );
  tracepin("export", trace, "--format", "ctf", "-o", ctf);
  const peer = run(["babeltrace2", ctf, "--component=sink.utils.counter", "--params=step=+0"]);
  check("babeltrace2", Number(/(\d+) Event messages/.exec(peer.stdout)?.[1]), SNAPSHOTS);
  console.log(`${SNAPSHOTS} snapshots of ${tracepoints.join(" and ")}: babeltrace2 counts them in ${peer.seconds} s`);

  const compare = (subject: string, { stdout, seconds, megabytes }: Finished): void => {
    check(subject, (JSON.parse(stdout) as { calls: number }).calls, calls);
    const share = seconds / peer.seconds;
    judge(
      `${subject} takes under ${TARGET.share} of that, in under ${TARGET.megabytes} MB`,
      `${seconds} s, which is ${share.toFixed(2)}, and ${megabytes.toFixed(0)} MB`,
      share < TARGET.share && megabytes < TARGET.megabytes,
    );
  };
  compare("`report`", tracepin("report", trace, "--json"));
  for (const sql of queries) compare(`\`${sql}\``, tracepin("query", trace, sql, "--json"));
}

export function benchmarkAnalysis(): void {
  const ofValues = "SELECT count(*) AS calls, sum(amount), max(id) FROM tp1";
  measure(["work"], [ofValues]);
  measure(
    ["work", "work%return"],
    [ofValues, "SELECT function, count(*) AS calls, sum(duration) FROM calls GROUP BY 1"],
  );
}
