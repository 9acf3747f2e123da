import { join } from "node:path";

export const PACKAGE_ROOT = join(import.meta.dirname, "../..");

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
} as const;
