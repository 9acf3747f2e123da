import { existsSync } from "node:fs";
import { join } from "node:path";

export const PACKAGE_ROOT = join(import.meta.dirname, "../..");

const OWN_NODE = join(PACKAGE_ROOT, "libexec/node");
/** The standalone archive has a Node of its own. */
export const IS_STANDALONE = existsSync(OWN_NODE);
// That Node is started through the dynamic loader, whose path it would take for its own.
if (IS_STANDALONE && process.execPath.endsWith("/ld-linux-x86-64.so.2")) process.execPath = OWN_NODE;

const built = (path: string): string => join(PACKAGE_ROOT, "dist", path);

/** What the build makes besides the host's own modules. */
export const BUILT_FILES = {
  command: built("cli/main.js"),
  runtime: built("native/runtime.bin"),
  front: built("native/tracepin"),
  launcher: built("native/launcher"),
  guardian: built("native/guardian"),
  guardianLibrary: built("native/guardian.so"),
  cleanUp: built("tracer/clean-up.js"),
  circularRescue: built("tracer/buffer/circular-rescue.js"),
  coverRescue: built("tools/cover/rescue.js"),
  hostLibrary: built("native/host.so"),
  agent: built("agent.js"),
  scriptLibrary: built("script-library.js"),
  scriptTypes: built("agent/api.d.ts"),
  bindingAdapter: built("agent/helper/binding-adapter.js"),
  wheelAdapter: built("agent/helper/wheel_adapter.py"),
  printers: built("printers"),
  completions: built("completion"),
  bootstrap: built("remote/bootstrap.sh"),
  standaloneNode: built("remote/node.sh"),
} as const;
