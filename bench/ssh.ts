// What --ssh adds to a start, on loopback, once the host has its copy of tracepin; and the memory that it takes there.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { CLI, compile, judge, median, ROOT, ROUNDS, SCRATCH } from "./measure.js";
import { inRoot, Sshd } from "./sshd.js";

const ADDED_SECONDS = 0.5;
const HOST_MB = 120;
const TRACEPOINT = "shop.c:27 collect *order, $stack";

interface Arming {
  readonly seconds: number;
  readonly hostMegabytes: number;
}

function descendantsOf(pid: number | string): string[] {
  const tasks = readdirSync(`/proc/${pid}/task`);
  const children = tasks.flatMap(
    (tid) => readFileSync(`/proc/${pid}/task/${tid}/children`, "utf8").match(/\d+/g) ?? [],
  );
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

/** The peaks of tracepin's processes on the host. */
function hostMegabytes(): number {
  const own = descendantsOf(process.pid).filter((pid) => readFileSync(`/proc/${pid}/cmdline`).includes("/installed/"));
  const peaks = own.map((pid) => Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]));
  return peaks.reduce((sum, kilobytes) => sum + kilobytes / 1024, 0);
}

async function arm(words: readonly string[], env: NodeJS.ProcessEnv): Promise<Arming> {
  const start = performance.now();
  const run = spawn(process.execPath, [CLI, "record", "-o", join(SCRATCH, "ssh.tpin"), ...words], { env });
  const lines: string[] = [];
  let arming: Arming | undefined;
  for await (const line of createInterface(run.stderr)) {
    lines.push(line);
    if (!line.startsWith("tracing ")) continue;
    arming = { seconds: (performance.now() - start) / 1000, hostMegabytes: hostMegabytes() };
    run.kill("SIGINT");
  }
  if (!arming) throw new Error(lines.join("\n"));
  return arming;
}

export async function benchmarkSsh(): Promise<void> {
  execFileSync(join(ROOT, "scripts/interop/ssh"), { stdio: "inherit" });
  const sshd = await new Sshd(join(ROOT, "build/interop/ssh"), mkdtempSync(join(SCRATCH, "sshd-"))).listen();
  const whole = compile(join(ROOT, "examples/shop.c"), "shop");
  execFileSync("strip", [whole, "-o", join(sshd.root, "usr/bin/shop")]);
  const [starter, ...command] = inRoot(sshd.root, ["/usr/bin/shop"]);
  const shop = spawn(starter!, command);
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, TRACEPIN_SSH: sshd.client };
  const words = ["-p", String(shop.pid), "--debug-dir", whole, "-e", TRACEPOINT];
  try {
    await once(shop, "spawn");
    const first = await arm(["--ssh", "web", ...words], env);
    const [remote, local]: [Arming[], Arming[]] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      remote.push(await arm(["--ssh", "web", ...words], env));
      local.push(await arm(words, env));
    }
    const [there, here] = [remote, local].map((armings) => median(armings.map((it) => it.seconds))) as [number, number];
    judge(
      `a second --ssh run is armed within ${ADDED_SECONDS} s of a local one`,
      `${there.toFixed(2)} s against ${here.toFixed(2)} s; the first took ${first.seconds.toFixed(1)} s`,
      there - here <= ADDED_SECONDS,
    );
    const megabytes = Math.max(...[first, ...remote].map((it) => it.hostMegabytes));
    judge(`the host's side peaks under ${HOST_MB} MB`, `${megabytes.toFixed(0)} MB`, megabytes < HOST_MB);
  } finally {
    shop.kill();
    sshd.close();
  }
}
