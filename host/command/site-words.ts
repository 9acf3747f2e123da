import type { SiteInfo } from "../trace/info.js";

type Site = Omit<SiteInfo, "method"> & { readonly method: string | null };

export function describeSite({ address, function: name, file, line, module, method, reason }: Site): string {
  const place = file === null ? `in ${module}` : `at ${file}:${line}`;
  return `${address} ${name ?? "??"} ${place}: ${method ?? "cannot be patched"} (${reason})`;
}
