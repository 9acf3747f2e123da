// What an agent script's callback costs the program, and how many hits it handles, beside Frida's Interceptor.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { measureInterceptor } from "./interceptor.js";
import { compile, judge, median, nanosecondsIn, NS_A_MS, PEERS, ROUNDS, SCRATCH, tracepin } from "./measure.js";
import { FLOOR, measurePeer } from "./peers.js";

const MOST_FLOORS = 2;
const LEAST_SPEED_UP = 2;

interface Work {
  readonly name: string;
  readonly hits: number;
  /** The body of a callback, which adds `amount` to `total`. */
  readonly body: string;
  readonly collected?: string;
  readonly options?: string;
}

const SUM: Work = { name: "a sum", hits: 1e6, body: 'total += hit.values["amount"];' };
const WORKS: readonly Work[] = [
  SUM,
  { name: "a sum, with the whole hit kept", hits: 300e3, body: `kept = hit; ${SUM.body}` },
  {
    name: "a sum, and a string of 16 bytes",
    hits: 100e3,
    body: `kept = hit.values["text"]; ${SUM.body}`,
    collected: "amount, program_invocation_short_name as text",
  },
  { name: "held, with one evaluate", hits: 1000, body: 'total += hit.evaluate("amount");', options: "{ hold: true }" },
];

const INTERCEPTED = `
let [count, total] = [0, 0];
const calls = () => count;
const callback = { onEnter(args) { count++; total += args[1].toInt32(); } };`;

/** The time is from the first callback to the last call, and so has the host's share in it. */
const scriptFor = ({ body, collected = "id, amount", options = "{}" }: Work): string => `
import { onEnd, tracepoint } from "tracepin/agent";
let [count, total, began] = [0, 0, 0];
let kept: unknown;
tracepoint("work collect ${collected}", (hit) => { if (count++ === 0) began = Date.now(); ${body} }, ${options});
onEnd(() => console.log("handled", count, total, Date.now() - began));`;

/** In nanoseconds a hit. */
function measure(hot: string, work: Work): { program: number; script: number } {
  const { hits } = work;
  const file = join(SCRATCH, "script.ts");
  writeFileSync(file, scriptFor(work));
  const flags = ["-o", join(SCRATCH, "script.tpin"), "--on-full", "wait", "--agent-script", file];
  const { stderr } = tracepin("record", ...flags, "--", hot, String(hits));
  const [count, total, ms] = /^handled (.*)$/m.exec(stderr)![1]!.split(" ").map(Number);
  const expected = Array.from({ length: hits }, (_, index) => index % 1024).reduce((sum, each) => sum + each);
  if (count !== hits || total !== expected) throw new Error(`the script missed hits:\n${stderr}`);
  return { program: nanosecondsIn(stderr), script: (ms! * NS_A_MS) / hits };
}

export async function benchmarkAgentScript(): Promise<void> {
  // The name is the string that is collected.
  const hot = compile(join(PEERS, "hot.c"), "a-name-of-16-chs");
  const rounds: Record<"floor" | "interceptor" | "program" | "script", number>[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const [floor, interceptor] = [measurePeer(FLOOR) as number, await measureInterceptor(hot, INTERCEPTED)];
    rounds.push({ floor, interceptor, ...measure(hot, SUM) });
  }
  const [floor, interceptor, program, script] = (["floor", "interceptor", "program", "script"] as const).map((name) =>
    median(rounds.map((round) => round[name])),
  ) as [number, number, number, number];

  const row = (name: string, figures: { program: number; script: number }): [string, object] => [
    name,
    { "program, ns a hit": Math.round(figures.program), "callback, ns a hit": Math.round(figures.script) },
  ];
  console.table(
    Object.fromEntries([
      ...WORKS.map((work) => row(work.name, work === SUM ? { program, script } : measure(hot, work))),
      row("Frida's Interceptor, a sum", { program: interceptor, script: interceptor }),
    ]),
  );
  const [floors, speedUp] = [program / floor, interceptor / script];
  judge(`a hit with a callback costs at most ${MOST_FLOORS} floors`, floors.toFixed(2), floors <= MOST_FLOORS);
  judge(`${LEAST_SPEED_UP} times the Interceptor's hits a second`, speedUp.toFixed(2), speedUp >= LEAST_SPEED_UP);
}
