// usage: npm run bench [-- PART...]

import { cpus } from "node:os";
import { benchmarkAgentScript } from "./agent-script.js";
import { benchmarkAnalysis } from "./analysis.js";
import { benchmarkCover } from "./cover.js";
import { benchmarkExec } from "./exec.js";
import { benchmarkGo } from "./go.js";
import { benchmarkHeap } from "./heap.js";
import { benchmarkHits } from "./hits.js";
import { benchmarkJumps } from "./jumps.js";
import { benchmarkMaps } from "./maps.js";
import { benchmarkOverhead } from "./overhead.js";
import { benchmarkPause } from "./pause.js";
import { benchmarkProfile } from "./profile.js";
import { benchmarkReading } from "./reading.js";
import { benchmarkReplay } from "./replay.js";
import { benchmarkReturns } from "./returns.js";
import { benchmarkScript } from "./script.js";
import { benchmarkSsh } from "./ssh.js";
import { benchmarkStart } from "./start.js";
import { benchmarkSystemCalls } from "./system-calls.js";
import { benchmarkView } from "./view.js";

const PARTS: Record<string, () => void | Promise<void>> = {
  hits: benchmarkHits,
  maps: benchmarkMaps,
  overhead: benchmarkOverhead,
  start: benchmarkStart,
  ssh: benchmarkSsh,
  pause: benchmarkPause,
  exec: benchmarkExec,
  jumps: benchmarkJumps,
  returns: benchmarkReturns,
  go: benchmarkGo,
  "system-calls": benchmarkSystemCalls,
  script: benchmarkScript,
  "agent-script": benchmarkAgentScript,
  replay: benchmarkReplay,
  analysis: benchmarkAnalysis,
  reading: benchmarkReading,
  view: benchmarkView,
  profile: benchmarkProfile,
  cover: benchmarkCover,
  heap: benchmarkHeap,
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
console.log(`${cpus().length} x ${cpus()[0]?.model}`);
for (const name of chosen) {
  const part = PARTS[name];
  if (!part) throw new Error(`the parts are ${Object.keys(PARTS).join(", ")}`);
  console.log();
  await part();
}
