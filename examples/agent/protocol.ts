// Follows each session through its states, and reports the calls that its protocol does not allow.
//   tracepin trace --agent-script protocol.ts -- ./store

import { emit, tracepoint } from "tracepin/agent";

type State = "closed" | "open";

const NEXT: Record<State, Record<string, State | undefined>> = {
  closed: { session_open: "open" },
  open: { session_use: "open", session_close: "closed" },
};

const states = new Map<number, State>();

tracepoint("session_* collect session, $stack", (hit) => {
  const { session, $stack } = hit.values;
  const state = states.get(session) ?? "closed";
  const next = NEXT[state][hit.function!];
  if (next) states.set(session, next);
  else emit({ violation: `${hit.function} while ${state}`, session, caller: `${$stack[1].file}:${$stack[1].line}` });
});
