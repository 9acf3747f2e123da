// The flags that stand for options, on the command line and on a script's `#!` line.

import { parseArgs } from "node:util";
import { hasOpenQuote, shellWords } from "../../compile/language/splitting.js";
import type { ScriptRequest } from "./compile.js";
import { cppFlagsOf, parseOption } from "./options.js";
import type { DSource } from "./syntax.js";

const SWITCHES = { quiet: "q", flowindent: "F", zdefs: "Z", cpp: "C" } as const;
/** The flag takes the option's value. */
const VALUED = { define: "D", undef: "U", incdir: "I" } as const;

export type OptionFlags = { readonly [name in keyof typeof SWITCHES]?: boolean } & {
  readonly [name in keyof typeof VALUED | "option"]?: readonly string[];
} & { readonly stringSize?: number | undefined };

const namesOf = <T extends object>(table: T): (keyof T & string)[] => Object.keys(table) as (keyof T & string)[];

/** As -x takes them. */
function optionsIn(flags: OptionFlags): string[] {
  return [
    ...namesOf(SWITCHES).filter((name) => flags[name]),
    ...namesOf(VALUED).flatMap((name) => (flags[name] ?? []).map((value) => `${name}=${value}`)),
    ...(flags.stringSize === undefined ? [] : [`strsize=${flags.stringSize}`]),
    ...(flags.option ?? []),
  ];
}

/** The line's other flags say what to trace, and the command line alone does that. */
function optionsOfFirstLine({ text }: DSource): string[] {
  const [, line = ""] = /^#!.*?\b(?:dtrace|tracepin\s+script)\s(.*)/.exec(text.split(/[\r\n]/, 1)[0]!) ?? [];
  if (hasOpenQuote(line)) return [];
  const entries = (table: object, type: "boolean" | "string"): [string, { type: typeof type; short: string }][] =>
    Object.entries(table).map(([name, short]: [string, string]) => [name, { type, short }]);
  const options = Object.fromEntries([
    ...entries(SWITCHES, "boolean"),
    ...entries({ ...VALUED, option: "x", start: "c", process: "p", bufsize: "b", text: "n" }, "string"),
  ]);
  const { tokens } = parseArgs({ args: shellWords(line), options, strict: false, tokens: true });
  return tokens.flatMap((token) => {
    if (token.kind !== "option") return [];
    const { name, value } = token;
    if (Object.hasOwn(SWITCHES, name)) return [name];
    if (value === undefined) return [];
    return name === "option" ? [value] : Object.hasOwn(VALUED, name) ? [`${name}=${value}`] : [];
  });
}

/** The command line wins over a `#!` line. */
export function settingsOf(
  flags: OptionFlags,
  sources: readonly DSource[],
): Pick<ScriptRequest, "options" | "cppFlags"> {
  const all = [...sources.flatMap(optionsOfFirstLine), ...optionsIn(flags)];
  const ofCpp = all.filter((text) => cppFlagsOf(text));
  return {
    options: all
      .filter((text) => !ofCpp.includes(text))
      .reduce((options, text) => ({ ...options, ...parseOption(text) }), {}),
    cppFlags: ofCpp.length > 0 ? ofCpp.flatMap((text) => cppFlagsOf(text)!) : undefined,
  };
}
