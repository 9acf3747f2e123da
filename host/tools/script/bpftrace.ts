// Recognises a script in bpftrace's language, and writes the same in D for the error to show.

import { basename } from "node:path";
import { systemCalls } from "../../compile/sites/system-calls.js";
import { TracepinError } from "../../model/error.js";
import { AGGREGATING_FUNCTIONS } from "./aggregations.js";
import { Script } from "./compile.js";
import { ScriptError } from "./errors.js";
import { tokensOf } from "./tokens.js";

/** D names a library by its file, and the program as `a.out`, whatever link its path is. */
const moduleOf = (path: string): string => (/^lib|\.so\b/.test(basename(path)) ? basename(path) : "a.out");

function functionProbe(edge: string, [path = "", ...rest]: readonly string[]): string {
  const [name, offset] = rest
    .join(":")
    .replace(/^cpp:(?!:)/, "")
    .split("+");
  return `pid$target:${moduleOf(path)}:${name}:${offset === undefined ? edge : Number(offset).toString(16)}`;
}

function systemCallProbe([group, event = ""]: readonly string[]): string | undefined {
  const [, edge, name = ""] = /^sys_(enter|exit)(?:_(.+))?$/.exec(event) ?? [];
  if (!edge || (group !== "syscalls" && group !== "raw_syscalls")) return undefined;
  return `syscall::${name.replace(/^new(?=[fl]?stat$|uname$)/, "")}:${edge === "enter" ? "entry" : "return"}`;
}

const markerProbe = (fields: readonly string[]): string =>
  `${fields.length > 2 ? `${fields.at(-2)}$target` : ""}:::${fields.at(-1)!.replaceAll("__", "-")}`;

const timer = (stem: string, [unit, amount]: readonly string[]): string =>
  amount === undefined ? `${stem}-${unit}` : `${stem}-${amount}${unit}`;

/** By the names of a type of probe. Undefined for one in the kernel. */
const PROBE_TYPES: readonly (readonly [names: string, inD: (fields: readonly string[]) => string | undefined])[] = [
  ["uprobe u", (fields) => functionProbe("entry", fields)],
  ["uretprobe ur", (fields) => functionProbe("return", fields)],
  ["usdt U", markerProbe],
  ["tracepoint t", systemCallProbe],
  ["interval i", (fields) => timer("tick", fields)],
  ["profile p", (fields) => timer("profile", fields)],
  ["kprobe k kretprobe kr kfunc kretfunc fentry fexit rawtracepoint software hardware watchpoint", () => undefined],
];

/** D's `profile:::tick-1s` has empty fields, and bpftrace's probes have none. */
const PROBE = new RegExp(
  String.raw`(?<=^|[\s,}])(${PROBE_TYPES.map(([names]) => names.replaceAll(" ", "|")).join("|")}):(?!:)((?:[^\s,{:]*:)*[^\s,{:/]+)`,
  "g",
);

// prettier-ignore
const NAMES = new Map(Object.entries({
  nsecs: "timestamp", comm: "execname", retval: "arg1", func: "probefunc", probe: "probefunc", ustack: "ustack()",
  kstack: "stack()", rand: "rand()",
}));
// prettier-ignore
const FUNCTIONS = new Map(Object.entries({
  hist: "quantize", lhist: "lquantize", str: "copyinstr", clear: "trunc", zero: "clear", uptr: "",
}));
/** The kernel's names for the parameters of system calls, where the manual pages have others. */
// prettier-ignore
const PARAMETERS = new Map(Object.entries({
  filename: ["pathname", "path"], dfd: ["dirfd"], fd: ["sockfd"], uservaddr: ["addr"], umyaddr: ["addr"], family: ["domain"],
  len: ["length"], buff: ["buf"], ubuf: ["buf"], size: ["len"],
}));

const AGGREGATING = [...AGGREGATING_FUNCTIONS.keys(), "stats", "tseries"];

/** Stands for a string while the code around it is rewritten. */
const HIDDEN = /\0(\d+)\0/g;
/** Up to two more levels of brackets. */
const BRACKETED = String.raw`\[((?:[^[\]]|\[(?:[^[\]]|\[[^[\]]*\])*\])*)\]`;
const MAP = new RegExp(String.raw`@(\w*)(?:${BRACKETED})?`, "g");

/** Without comments, and on one line. */
function withStringsHidden(text: string, strings: string[]): string {
  let end = 0;
  const parts = tokensOf(text.replace(/^#!.*/, "")).map(({ text: token, offset }) => {
    const space = offset > end ? " " : "";
    end = offset + token.length;
    return space + (token.startsWith('"') ? `\0${strings.push(token) - 1}\0` : token);
  });
  return parts.join("").trim();
}

function parameterOf(name: string, probes: string): string {
  const [, call] = /syscall::([^:]*):[^:]*$/.exec(probes) ?? [];
  if (call === undefined) return name;
  // bpftrace has the kernel's result, and D has libc's.
  if (name === "ret") return "(errno ? -errno : arg1)";
  if (name === "id") return "probefunc";
  const known = [...systemCalls().values()].find((it) => it.name === call)?.parameters?.map((it) => it.name) ?? [];
  return [name, ...(PARAMETERS.get(name) ?? [])].find((it) => known.includes(it)) ?? name;
}

/** A map that is only given aggregating functions, or only counts, is an aggregation. Any other is a variable. */
function withMapsRewritten(given: string): string {
  let code = given.replace(/\bdelete\((@\w*), ?([^;}]*)\)/g, "delete($1[$2])");
  const usesOf = (name: string): RegExpExecArray[] => [...code.matchAll(MAP)].filter((it) => it[1] === name);
  const after = (use: RegExpExecArray): string => code.slice(use.index + use[0].length);
  const isWhole = (use: RegExpExecArray): boolean => /\b(print|trunc|clear)\($/.test(code.slice(0, use.index));
  const names = new Set(Array.from(code.matchAll(/@(\w*)/g), (it) => it[1]!));
  for (const name of names) {
    const uses = usesOf(name).filter((use) => !isWhole(use));
    const own = new RegExp(String.raw`@${name}(?!\w)(?:${BRACKETED})?`, "g");
    if (uses.some((use) => AGGREGATING.includes(/^ ?= ?(\w+)\(/.exec(after(use))?.[1] ?? ""))) continue;
    if (uses.length > 0 && uses.every((use) => /^ ?\+[+=]/.test(after(use)))) {
      code = code.replace(
        new RegExp(String.raw`(${own.source}) ?(?:\+\+|\+= ?([^;}]*[^;} ]))`, "g"),
        (_, map, _keys, amount) => (amount ? `${map} = sum(${amount})` : `${map} = count()`),
      );
      continue;
    }
    const isByThread = uses.every((use) => /^tid($|,)/.test(use[2] ?? ""));
    code = code.replace(new RegExp(String.raw`\btrunc\(@${name}\);? ?`, "g"), "").replace(own, (_, keys?: string) => {
      const rest = isByThread ? keys?.replace(/^tid,? ?/, "") : keys;
      return `${isByThread ? "self->" : ""}${name || "map"}${rest ? `[${rest}]` : ""}`;
    });
  }
  return code
    .replace(new RegExp(String.raw`\bdelete\(([\w>-]+(?:${BRACKETED})?)\)`, "g"), "$1 = 0")
    .replace(/\bprint\((@\w*), ?(\d+)\)/g, "trunc($1, $2); printa($1)")
    .replace(/\bprint\(@/g, "printa(@");
}

interface Translation {
  readonly text: string;
  readonly hasProbes: boolean;
  /** The first probe that is in the kernel. */
  readonly inKernel: string | undefined;
}

function translate(text: string): Translation {
  const strings: string[] = [];
  const shown = (code: string): string => code.replace(HIDDEN, (_, index: string) => strings[Number(index)]!);
  const original = withStringsHidden(text, strings);
  const probes: string[] = [];
  let inKernel: string | undefined;
  // Probes are hidden too, since a function may be called `str` or `rand`.
  const code = original.replace(PROBE, (whole, type: string, rest: string, offset: number) => {
    const before = original.slice(0, offset);
    if (before.split("{").length > before.split("}").length) return whole;
    const fields = shown(rest).replaceAll('"', "").split(":");
    const inD = PROBE_TYPES.find(([names]) => names.split(" ").includes(type))![1](fields);
    if (inD === undefined) inKernel ??= whole;
    probes.push(inD ?? whole);
    return `\0${strings.push(inD ?? whole) - 1}\0`;
  });
  const assigned = new Set(Array.from(code.matchAll(/\$([a-z_]\w*) ?=(?!=)/gi), (it) => it[1]));
  const rewritten = code
    .replace(/\bnsecs\(\)/g, "nsecs")
    .replace(/(?<![\w@$>.:-])([a-z]+)\b(\(?)/g, (whole, name: string, open: string) =>
      open ? `${FUNCTIONS.get(name) ?? name}(` : (NAMES.get(name) ?? whole),
    )
    .replace(/(?<=[^-]>|-)(nsecs|retval)\b/g, (name) => NAMES.get(name)!)
    .replace(/\bargs(?:->|\.)(\w+)/g, (_, name: string, offset: number, all: string) =>
      parameterOf(
        name,
        shown(all.slice(0, offset))
          .match(/\S+:\S*:\w+/g)
          ?.at(-1) ?? "",
      ),
    )
    .replace(/\$(\w+)/g, (whole, name: string) => (assigned.has(name) ? `this->${name}` : whole))
    .replace(/\((u?int(?:8|16|32|64))(?= ?[*)])/g, "($1_t")
    .replace(/\bustack\((?:perf|bpftrace|raw),? ?/g, "ustack(")
    .replace(/\bexit\(\)/g, "exit(0)");
  const inD = withMapsRewritten(rewritten);
  return { text: inD === original ? "" : shown(inD), hasProbes: probes.length > 0, inKernel };
}

/** Why that is no valid D. */
function mistakeIn(text: string): string | undefined {
  try {
    const targets = { pids: [], isLaunched: true };
    new Script({
      sources: [{ name: "", text }],
      macroArguments: [],
      options: { defaultargs: true },
      targets,
      isJson: false,
    });
    return undefined;
  } catch (error) {
    if (!(error instanceof TracepinError)) throw error;
    return error instanceof ScriptError ? error.reason : error.message;
  }
}

const commandFor = (text: string): string => `tracepin script -qn '${text.replaceAll("'", String.raw`'\''`)}' -p PID`;

/** No one-liner is longer, and the patterns above would be slow. */
const LONGEST_SCRIPT = 8192;

/** Undefined where the text is not bpftrace's. `error` is D's own, which gains a hint if the text only has bpftrace's words. */
export function explainBpftrace(given: string, error?: ScriptError): TracepinError | undefined {
  if (given.length > LONGEST_SCRIPT) return undefined;
  const { text, hasProbes, inKernel } = translate(given);
  const reason = "this is bpftrace's language, and tracepin runs DTrace's";
  if (inKernel !== undefined) {
    const hint = `\`${inKernel}\` has no counterpart: it is in the kernel, and tracepin sees only the process`;
    return new TracepinError("syntax", reason, [hint, "syscall::NAME:entry fires at a system call"]);
  }
  if (text === "") return undefined;
  const mistake = mistakeIn(text);
  if (!hasProbes) {
    if (!error || mistake !== undefined) return undefined;
    return new TracepinError(error.kind, error.message, [
      ...error.hints,
      "if this is bpftrace's language, the same in D is:",
      commandFor(text),
    ]);
  }
  const hints =
    mistake === undefined
      ? ["the same in D is:", commandFor(text)]
      : ["the nearest in D is:", commandFor(text), `but there, ${mistake}`];
  return new TracepinError("syntax", reason, hints);
}
