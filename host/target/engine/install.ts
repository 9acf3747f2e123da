// Finds the engines that this machine has, and makes the wheel's private virtual environment where it has none.

import { execFile } from "node:child_process";
import { accessSync, constants, existsSync, mkdirSync, mkdtempSync, chmodSync, renameSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import which from "which";
import { BUILT_FILES, PACKAGE_ROOT } from "../../system/built-files.js";
import { errors } from "../errors.js";
import { FRIDA_VERSION } from "./protocol.js";

export interface EngineProgram {
  readonly kind: "binding" | "wheel";
  readonly command: readonly string[];
}

const ENVIRONMENT_NAME = `frida-${FRIDA_VERSION}`;
const IN_PACKAGE = join(PACKAGE_ROOT, ".engine", ENVIRONMENT_NAME);
const IN_CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "tracepin", ENVIRONMENT_NAME);
const READABLE_BY_ALL = 0o755;

const pythonOf = (environment: string): string => join(environment, "bin/python");
const run = promisify(execFile);

function bindingEngine(): EngineProgram[] {
  const directories = createRequire(import.meta.url).resolve.paths("frida") ?? [];
  const isBuilt = directories.some((directory) => existsSync(join(directory, "frida/build/frida_binding.node")));
  return isBuilt ? [{ kind: "binding", command: [process.execPath, BUILT_FILES.bindingAdapter] }] : [];
}

export function wheelEngine(): EngineProgram[] {
  const python = [IN_PACKAGE, IN_CACHE].map(pythonOf).find((path) => existsSync(path));
  // -I keeps the user's PYTHONPATH and working directory out of it.
  return python ? [{ kind: "wheel", command: [python, "-I", BUILT_FILES.wheelAdapter] }] : [];
}

/** The preferred one first. */
export function installedEngines(): EngineProgram[] {
  return [...bindingEngine(), ...wheelEngine()];
}

function isWritable(directory: string): boolean {
  try {
    accessSync(directory, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** It is built aside and renamed, so that a half-made one is never found. */
export async function installWheel(): Promise<EngineProgram> {
  // The system's own outlives a version manager's, and other users can run it.
  const python = which.sync("python3", { path: `/usr/bin:${process.env.PATH}`, nothrow: true });
  if (!python) throw errors.engineMissing("there is no python3");
  const home = isWritable(PACKAGE_ROOT) ? IN_PACKAGE : IN_CACHE;
  let draft: string | undefined;
  try {
    mkdirSync(dirname(home), { recursive: true });
    draft = mkdtempSync(`${home}-`);
    chmodSync(draft, READABLE_BY_ALL);
    await run(python, ["-m", "venv", draft]);
    await run(pythonOf(draft), ["-m", "pip", "install", "--quiet", "--only-binary=:all:", `frida==${FRIDA_VERSION}`]);
    if (wheelEngine().length === 0) {
      rmSync(home, { recursive: true, force: true });
      renameSync(draft, home);
    }
  } catch (error) {
    const { stderr, stdout, message } = error as Error & { stderr?: string; stdout?: string };
    throw errors.engineMissing((stderr || stdout || message).trim().split("\n")[0]!);
  } finally {
    if (draft) rmSync(draft, { recursive: true, force: true });
  }
  return wheelEngine()[0]!;
}
