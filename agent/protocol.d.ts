// What the host asks of the agent. Addresses are hexadecimal strings, since JSON has no 64-bit integers.
// The agent names these types with `import()`, since frida-compile would look for code behind an import statement.

export interface Area {
  readonly start: string;
  readonly size: number;
}

/** The native runtime, which the host has mapped already. */
export interface RuntimeAddresses {
  readonly area: Area;
  readonly systemCall: string;
  readonly serveHost: string;
  readonly goInert: string;
  readonly abandonRun: string;
}

export interface Verbs {
  start(request: { runtime: RuntimeAddresses }): { tid: number };
  /** After the host has touched the pages, so that they count against the host's memory and not the program's. */
  mapBuffer(request: { descriptor: number; size: number; inherited: boolean }): { start: string };
  /** Maps memory at the first of `places` that is free, or anywhere if there are none. */
  map(request: { size: number; places: readonly string[]; use: "code" | "data" }): { start: string };
  /** Obeys commands from the shared buffer, and answers when it is told to leave. */
  serve(request: object): object;
  /** The agent is about to leave, and the host will undo the patches without it. */
  handOver(request: object): object;
  /** The patches are undone. Without `unmap`, a thread may still be in our code, and only the buffer is given back. */
  release(request: { unmap?: readonly Area[] }): object;
}

export type Verb = keyof Verbs;

export type Request = { [V in Verb]: { verb: V; argument: Parameters<Verbs[V]>[0] } }[Verb];

export type Reply = { result: unknown } | { failure: string };
