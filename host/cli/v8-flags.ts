import { setFlagsFromString } from "node:v8";

/** Once a command's modules are loaded: a change of flags voids the bytecode that Node has for its own. */
export function tuneV8(): void {
  // Node 20's V8 optimises a function so soon that a short run spends a fifth of its CPU time compiling what it has
  // finished with. Later versions have other settings.
  if (process.versions.v8.startsWith("11.")) {
    setFlagsFromString("--interrupt-budget=600000 --wasm-tiering-budget=20000000");
  }
}
