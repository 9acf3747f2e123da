// The share of sites that take a jump, when every function, or every line, of a real module is traced at once.

import { judge, tracepin } from "./measure.js";

const MODULES = { "python3.11": "/usr/bin/python3.11", libc: "/lib/x86_64-linux-gnu/libc.so.6" };
const KINDS = [
  { name: "function entries", location: "*", target: 99.5 },
  { name: "statements", location: "*:*", target: 99 },
];

export function benchmarkJumps(): void {
  for (const [module, path] of Object.entries(MODULES)) {
    for (const { name, location, target } of KINDS) {
      const sites = tracepin("scope", "--json", path, location).stdout.trim().split("\n");
      const jumps = sites.filter((site) => (JSON.parse(site) as { method: unknown }).method === "jump").length;
      const share = (100 * jumps) / sites.length;
      judge(`jumps at ${target}% of ${name} in ${module}`, `${share.toFixed(2)}% of ${sites.length}`, share >= target);
    }
  }
}
