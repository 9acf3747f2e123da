import { run as record, type RunFlags } from "../../command/running.js";
import { warn } from "../../command/streams.js";
import { parseTracepoint, type TracepointSpec } from "../../compile/language/tracepoint.js";
import { refused, type TracepinError } from "../../model/error.js";
import { HEAP_EVENTS, HEAP_PREFIX, type HeapEventName } from "./events.js";

const isCppLibrary = (name: string): boolean => /^lib(stdc\+\+|c\+\+|c\+\+abi)\.so/.test(name);

/**
 * The C++ library's `new` and `delete` only pass a call on to `malloc` and `free`, and watching them too would double
 * the cost. An aligned `new` is watched even so, since it rounds the size up.
 */
const MODULES: Partial<Record<HeapEventName, (name: string) => boolean>> = {
  "new%return": (name) => !isCppLibrary(name),
  delete: (name) => !isCppLibrary(name),
  empty_new: isCppLibrary,
};

/** A call's duration tells which records are of calls inside it. glibc's `malloc` calls no other allocating function. */
const UNTIMED_IN: Partial<Record<HeapEventName, string>> = { "malloc%return": "libc.so.6" };

const noAllocator = (): TracepinError =>
  refused(
    "the program and its libraries have no `malloc` that can be found",
    "a static program needs its symbols: build it without -s, or give its debug file with --debug-dir",
  );

function specOf(name: HeapEventName): TracepointSpec {
  const { symbols, clauses } = HEAP_EVENTS[name];
  const { location, ...spec } = parseTracepoint(`${name} ${clauses}`);
  const whenAbsent = name === "malloc%return" ? noAllocator() : undefined;
  return {
    ...spec,
    text: HEAP_PREFIX + spec.text,
    location: { kind: "symbols", names: symbols, returns: location.returns, whenAbsent },
    chooseSites: (sites) => sites.filter(({ module }) => MODULES[name]?.(module.name) ?? true),
    untimedIn: UNTIMED_IN[name],
    isOptional: true,
    isInternal: true,
  };
}

export async function run(command: readonly string[], flags: RunFlags): Promise<void> {
  if (flags.agent) warn("--agent is not used: its threads would allocate from the heap that is being measured");
  const specs = (Object.keys(HEAP_EVENTS) as HeapEventName[]).map(specOf);
  await record(command, { ...flags, specs, pending: true, early: true, agent: false });
}
