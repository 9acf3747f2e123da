// GDB's ways to write a location: linespecs, explicit locations, addresses and probes.

import { cutAt, outline } from "../../compile/language/splitting.js";
import { parseLocation } from "../../compile/language/tracepoint.js";
import type { TracepointLocation } from "../../model/location.js";
import { errors } from "./errors.js";
import { countIn, type FullName, integerIn, unabbreviated } from "./lines.js";

const OPTIONS = ["-s|ource", "-f|unction", "-li|ne", "-la|bel", "-q|ualified", "-p|robe-stap"] as const;
type Options = Map<FullName<(typeof OPTIONS)[number]>, string>;

/** Stands for the source file of `main`, where GDB looks for a line that is given alone. */
const MAIN_FILE = "";

const unquoted = (text: string): string => text.replace(/^(['"])(.*)\1$/, "$2");

function optionsIn(text: string): Options {
  const found = [...outline(text).matchAll(/(?<=^|\s)-[a-z][a-z-]*/g)];
  return new Map(
    found.map(({ 0: word, index }, position) => {
      const name = unabbreviated(word, OPTIONS);
      if (!name) throw errors.unsupportedLocation(`\`${word}\``);
      return [name, text.slice(index + word.length, found[position + 1]?.index).trim()];
    }),
  );
}

function atLine(file: string, line: string): TracepointLocation {
  if (/^[-+]/.test(line)) throw errors.unsupportedLocation("a line relative to GDB's current one");
  return { kind: "line", file, line: countIn(line, "a line number", 1), slides: true };
}

function explicit(options: Options): TracepointLocation {
  const [source, name, line] = (["-source", "-function", "-line"] as const).map((option) => options.get(option));
  const probe = options.get("-probe-stap");
  if (probe !== undefined) return parseLocation(`usdt:${probe.replace(/^([^:]+):(?=[^:]+:)/, "$1!")}`);
  if (options.has("-label")) throw errors.unsupportedLocation("a label");
  if (line !== undefined && name !== undefined && source === undefined)
    throw errors.unsupportedLocation("`-function` with `-line` and no `-source`");
  if (line !== undefined) return atLine(unquoted(source ?? MAIN_FILE), line);
  if (name !== undefined) return parseLocation(source === undefined ? name : `'${unquoted(source)}':${name}`);
  if (source !== undefined) throw errors.expected("`-function` or `-line`", "");
  return gdbLocation(options.get("-qualified")!);
}

/** `0x401136`, `parse`, `&parse`, `parse+12` or `(parse + 0xc)`. */
function address(text: string): TracepointLocation {
  const bare = text.replace(/^\((.*)\)$/, "$1").trim();
  const [base, distance] = cutAt(bare.replace(/^&\s*/, ""), /\+(?=\s*\d)/);
  const offset = distance === undefined ? 0n : integerIn(distance, "an offset");
  if (/^\d/.test(base)) return { kind: "address", address: integerIn(base, "an address") + offset };
  if (/^[$(]/.test(base)) throw errors.unsupportedLocation("a computed address");
  return parseLocation(`${base}+${offset}`);
}

/** tracepin's own forms are taken too. */
export function gdbLocation(text: string): TracepointLocation {
  if (/^-[a-z]/.test(text)) return explicit(optionsIn(text));
  if (text.startsWith("*")) return address(text.slice(1).trim());
  const [, file, line] = /^(?:(.*[^:]):\s*)?([-+]?\d+)$/.exec(unquoted(text)) ?? [];
  if (line !== undefined && (file === undefined || !/^(usdt|syscall)\b|!/.test(file)))
    return atLine(unquoted(file?.trim() ?? MAIN_FILE), line);
  return parseLocation(text);
}

/** What follows `trace`: a location, and perhaps a condition. */
export function placeAndCondition(text: string): [place: string, condition?: string] {
  const [place, condition] = cutAt(text.replace(/\s-force-condition\b/, ""), /(^|\s)if\b/);
  const clause = /\s(thread|task)\s+\d/.exec(outline(text))?.[1];
  if (clause) throw errors.threadClause(clause);
  return condition === undefined ? [place] : [place, condition];
}
