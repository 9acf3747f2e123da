// Checks what tracing needs of a machine. It must work where those things are missing, so it imports none of them.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { release } from "node:os";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import koffi from "koffi";
import { FridaHelper } from "../../agent/helper/frida-helper.js";
import { installedHelpers } from "../../agent/helper/install.js";
import { printLines } from "../../command/streams.js";
import { BUILT_FILES, IS_STANDALONE, PACKAGE_ROOT } from "../../system/built-files.js";
import { readCpuFlags, readPtraceScope, readSetting } from "../../system/proc.js";

interface Finding {
  /** With a `note`, tracing works but something is limited. */
  readonly verdict: "ok" | "note" | "missing";
  readonly finding: string;
  readonly mend?: string;
}

const OLDEST_KERNEL = "5.9";
const SETUP = "install tracepin again; or in a clone, run `npm run setup`";
const TRIAL_TIMEOUT_MS = 30_000;

const ok = (finding: string): Finding => ({ verdict: "ok", finding });
const note = (finding: string, mend: string): Finding => ({ verdict: "note", finding, mend });
const missing = (finding: string, mend: string): Finding => ({ verdict: "missing", finding, mend });

function kernel(): Finding {
  const isNewEnough = release().localeCompare(OLDEST_KERNEL, "en", { numeric: true }) >= 0;
  if (!isNewEnough) return missing(`Linux ${release()}`, `tracing needs ${OLDEST_KERNEL} or later`);
  if (readCpuFlags().has("fsgsbase")) return ok(`Linux ${release()}, with FSGSBASE`);
  const mend = "boot without `nofsgsbase`, or pass the feature on to this virtual machine";
  return missing("the processor's FSGSBASE", mend);
}

function clock(): Finding {
  const source = readSetting("/sys/devices/system/clocksource/clocksource0/available_clocksource") ?? "";
  if (source.split(" ").includes("tsc")) return ok("the time-stamp counter is steady");
  return note("the kernel does not vouch for the time-stamp counter", "hits on different processors may be misordered");
}

function permission(): Finding {
  const scope = readPtraceScope();
  const isRoot = process.geteuid?.() === 0;
  const finding = `kernel.yama.ptrace_scope is ${scope}`;
  const mend = "run as root, or: sudo sysctl kernel.yama.ptrace_scope=0";
  if (scope === 3) return missing(`${finding}, which forbids all tracing`, "set it lower in /etc/sysctl.d, and reboot");
  if (isRoot || scope === 0) return ok(`permission to attach to ${isRoot ? "any process" : "your own processes"}`);
  return scope === 1 ? note(`${finding}: you can launch programs, but not attach`, mend) : missing(finding, mend);
}

function build(): Finding {
  const absent = Object.values(BUILT_FILES).flatMap((path) => (existsSync(path) ? [] : basename(path)));
  if (absent.length > 0) return missing(absent.join(", "), SETUP);
  if (!IS_STANDALONE) return ok("tracepin is built");
  return note("this is the standalone archive, which has no SQL or Parquet", "for those, install tracepin with npm");
}

function libdw(): Finding {
  try {
    const version = koffi.load("libdw.so.1").func("const char *dwfl_version(void *session)");
    return ok(`libdw ${version(null) as string}`);
  } catch {
    return missing("libdw, which reads debug information", "sudo apt-get install libdw1");
  }
}

/** Only `--agent` needs Frida, so it is not downloaded here. */
async function helper(): Promise<Finding> {
  const [program] = installedHelpers();
  if (!program) return ok("Frida is not installed; only --agent needs it, and fetches it");
  const running = new FridaHelper(program);
  try {
    return ok(`Frida ${await running.ready}, through the ${program.kind === "wheel" ? "PyPI wheel" : "npm binding"}`);
  } catch (error) {
    return note((error as Error).message, `only --agent needs it: remove ${program.directory}, and try that again`);
  } finally {
    running.close();
  }
}

async function trial(): Promise<Finding> {
  const command = [join(PACKAGE_ROOT, "dist/cli/main.js"), "trace", "--json", "-e", "libc.so.6!exit collect $arg0"];
  try {
    const { stdout } = await promisify(execFile)(process.execPath, [...command, "--", "true"], {
      timeout: TRIAL_TIMEOUT_MS,
    });
    if (stdout.includes('"$arg0":0')) return ok("a trial run of `true` gave its snapshot");
    return missing("a trial run of `true` gave no snapshot", "please report this as a bug");
  } catch (error) {
    const { stderr, message } = error as Error & { stderr?: string };
    return missing("a trial run of `true` failed", (stderr || message).split("\n")[0]!);
  }
}

const VERDICT_WIDTH = 8;

export async function run(): Promise<void> {
  for (const check of [kernel, clock, permission, build, libdw, helper, trial]) {
    if (check === trial && process.exitCode) return;
    const { verdict, finding, mend } = await check();
    await printLines([verdict.padEnd(VERDICT_WIDTH) + finding, ...(mend ? [" ".repeat(VERDICT_WIDTH) + mend] : [])]);
    if (verdict === "missing") process.exitCode = 1;
  }
}
