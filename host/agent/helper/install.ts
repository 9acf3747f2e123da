// Finds the Frida bindings that this machine has, and makes the wheel's private virtual environment where it has none.

import { execFile } from "node:child_process";
import fs from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import which from "which";
import { BUILT_FILES, PACKAGE_ROOT } from "../../system/built-files.js";
import { unlessFailed } from "../../system/errno.js";
import { errors } from "../errors.js";
import { FRIDA_VERSION } from "./protocol.js";

export interface HelperProgram {
  readonly kind: "binding" | "wheel";
  readonly command: readonly string[];
  /** Where it is installed. */
  readonly directory: string;
}

const ENVIRONMENT_NAME = `frida-${FRIDA_VERSION}`;
const PIP_FLAGS = ["--quiet", "--only-binary=:all:", "--no-cache-dir", "--disable-pip-version-check"];
const READABLE_BY_ALL = 0o755;
const PRIVATE = 0o700;
const OTHERS_MAY_WRITE = 0o022;

const pythonOf = (environment: string): string => join(environment, "bin/python");
const run = promisify(execFile);

const temporaryHome = (): string => join(tmpdir(), `tracepin-${process.geteuid!()}`);

/** Where the environment may be, best first. The last is for a user with no home, such as a service's. */
function homes(): string[] {
  const { XDG_CACHE_HOME = "", HOME = "" } = process.env;
  const caches = [XDG_CACHE_HOME, HOME && join(HOME, ".cache")].filter((path) => isAbsolute(path));
  return [join(PACKAGE_ROOT, ".engine"), ...caches.map((cache) => join(cache, "tracepin")), temporaryHome()];
}

/** Anybody could have made the temporary one, and put code in it. */
function isTrusted(home: string): boolean {
  if (home !== temporaryHome()) return true;
  const status = fs.lstatSync(home);
  return status.isDirectory() && status.uid === process.geteuid!() && (status.mode & OTHERS_MAY_WRITE) === 0;
}

/** Other releases have harmed programs. */
function isUsableBinding(directory: string): boolean {
  if (!fs.existsSync(join(directory, "build/frida_binding.node"))) return false;
  const { version } = JSON.parse(fs.readFileSync(join(directory, "package.json"), "utf8")) as { version?: string };
  return version === FRIDA_VERSION;
}

/** The adapter's import finds the nearest `frida`, so no other can serve. */
function bindingHelper(): HelperProgram[] {
  const directory = (createRequire(import.meta.url).resolve.paths("frida") ?? [])
    .map((modules) => join(modules, "frida"))
    .find((frida) => fs.existsSync(frida));
  return directory && isUsableBinding(directory)
    ? [{ kind: "binding", command: [process.execPath, BUILT_FILES.bindingAdapter], directory }]
    : [];
}

export function wheelHelper(): HelperProgram[] {
  const pythonIn = (home: string): string => pythonOf(join(home, ENVIRONMENT_NAME));
  const home = homes().find((home) => fs.existsSync(pythonIn(home)) && isTrusted(home));
  // -I keeps the user's PYTHONPATH and working directory out of it.
  return home ? [{ kind: "wheel", command: [pythonIn(home), "-I", BUILT_FILES.wheelAdapter], directory: home }] : [];
}

/** The preferred one first. */
export function installedHelpers(): HelperProgram[] {
  return [...bindingHelper(), ...wheelHelper()];
}

/** Throws where it cannot be made or written. */
function makeTrusted(home: string): boolean {
  fs.mkdirSync(home, { recursive: true, mode: home === temporaryHome() ? PRIVATE : READABLE_BY_ALL });
  fs.accessSync(home, fs.constants.W_OK);
  return isTrusted(home);
}

/** It is built aside and renamed, so that a half-made one is never found. */
export async function installWheel(): Promise<HelperProgram> {
  // The system's own outlives a version manager's, and other users can run it.
  const python = which.sync("python3", { path: `/usr/bin:${process.env.PATH}`, nothrow: true });
  if (!python) throw errors.helperMissing("there is no python3");
  const home = homes().find((each) => unlessFailed(() => makeTrusted(each)));
  if (!home) throw errors.helperMissing(`none of these can be written: ${homes().join(", ")}`);
  const environment = join(home, ENVIRONMENT_NAME);
  let draft: string | undefined;
  try {
    draft = fs.mkdtempSync(`${environment}-`);
    fs.chmodSync(draft, READABLE_BY_ALL);
    await run(python, ["-I", "-m", "venv", draft]);
    await run(pythonOf(draft), ["-I", "-m", "pip", "install", ...PIP_FLAGS, `frida==${FRIDA_VERSION}`]);
    if (wheelHelper().length === 0) {
      fs.rmSync(environment, { recursive: true, force: true });
      fs.renameSync(draft, environment);
    }
  } catch (error) {
    const { stderr, stdout, message } = error as Error & { stderr?: string; stdout?: string };
    const lines = (stderr || stdout || message).trim().split("\n");
    throw errors.helperMissing(lines.find((line) => !line.startsWith("WARNING")) ?? lines[0]!);
  } finally {
    if (draft) fs.rmSync(draft, { recursive: true, force: true });
  }
  return wheelHelper()[0]!;
}
