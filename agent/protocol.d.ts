// What the host asks of the agent. Addresses are hexadecimal strings, since JSON has no 64-bit integers.
// The agent names these types with `import()`, since frida-compile would look for code behind an import statement.

export interface Verbs {
  /**
   * Calls the runtime's `report_to_bootstrap`, now and as the script is unloaded. Gives the id of the agent's thread, in the
   * process's own pid namespace.
   */
  start(request: { routine: string }): { tid: number };
  /** Calls the runtime's `serve_guardian`, which places patches until the host ends it. */
  serve(request: { routine: string }): object;
}

export type Verb = keyof Verbs;
export type Request = { [V in Verb]: { verb: V; argument: Parameters<Verbs[V]>[0] } }[Verb];
export type Reply = { result: unknown } | { failure: string };
