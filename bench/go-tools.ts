import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, SCRATCH } from "./measure.js";

export const DELVE = join(ROOT, "build/delve/dlv");

/** Where the system's Go is too old, set-up has put another in build/. */
export const GO_ENVIRONMENT = {
  ...process.env,
  PATH: `${join(ROOT, "build/go/usr/bin")}:${process.env.PATH}`,
  CGO_ENABLED: "0",
};

/** With Go's telemetry off, and no server for debug information. */
export function debuggerEnvironment(): NodeJS.ProcessEnv {
  mkdirSync(join(SCRATCH, "go/telemetry"), { recursive: true });
  writeFileSync(join(SCRATCH, "go/telemetry/mode"), "off");
  return { ...process.env, XDG_CONFIG_HOME: SCRATCH, DEBUGINFOD_URLS: "" };
}
