import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import * as bindings from "gecko-profiler-demangle/index_bg.js";
import { once } from "../../model/memo.js";

declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: { __wbindgen_start(): void } };
};

// The package's own entry imports its wasm as only a bundler can, so the two halves are joined here.
const demangler = once((): typeof bindings => {
  const bytes = readFileSync(createRequire(import.meta.url).resolve("gecko-profiler-demangle/index_bg.wasm"));
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(bytes), { "./index_bg.js": bindings });
  bindings.__wbg_set_wasm(exports);
  exports.__wbindgen_start();
  return bindings;
});

/** What compilers append to the name of a copy or a piece of a function. */
const COPY_SUFFIX = /(\.(isra|constprop|part|cold|lto_priv|localalias|llvm|__uniq|specialized|argprom)(\.\d+)*)+$/;

export function isMangled(symbol: string): boolean {
  return /^_(Z|R[A-Z])/.test(symbol);
}

export function withoutCopySuffix(symbol: string): string {
  return symbol.includes(".") ? symbol.replace(COPY_SUFFIX, "") : symbol;
}

/** Code that was moved out of a function because it seldom runs. It is jumped to, not called. */
export function isColdPiece(symbol: string): boolean {
  return /\.cold(\.\d+)?$/.test(symbol);
}

/** The rest of a function, called by its first few statements so that those can be inlined. */
export function isSplitPart(symbol: string): boolean {
  return /\.part\.\d+/.test(symbol);
}

/** A copy whose parameters may differ from those in the source. */
export function hasOwnConvention(symbol: string): boolean {
  return /\.(isra|constprop|part|specialized|argprom)\b/.test(symbol);
}

/** With its parameter list, where the mangling has one. */
export function demangle(symbol: string): string {
  const name = withoutCopySuffix(symbol);
  if (!isMangled(name)) return name;
  return demangler()
    .demangle_any(name)
    .replace(/::h[0-9a-f]{16}$/, "")
    .replaceAll(/\[abi:\w+\]/g, "");
}
