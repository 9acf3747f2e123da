import { usage } from "../../model/error.js";

/** One of OpenTelemetry's variables that list `key=value`, with commas between and percent signs for escapes. */
export function pairsIn(variable: string): Record<string, string> {
  const pairOf = (item: string): [string, string] => {
    const [, key, value] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(item) ?? [];
    try {
      if (key !== undefined) return [key, decodeURIComponent(value!.trim())];
    } catch (error) {
      if (!(error instanceof URIError)) throw error;
    }
    // The item may be a secret, so it is not shown.
    throw usage(`${variable} is not a list of key=value`, "write a comma as %2C, and a percent sign as %25");
  };
  const items = (process.env[variable] ?? "").split(",").filter((item) => item.trim() !== "");
  return Object.fromEntries(items.map(pairOf));
}
