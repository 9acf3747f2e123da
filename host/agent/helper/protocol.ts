// The Frida helper is a child process that speaks these messages, one JSON object a line. It is written twice:
// binding-adapter.ts over npm's binding, and wheel_adapter.py over the PyPI wheel.

export const FRIDA_VERSION = "17.26.2";

/** A Frida helper that takes longer than this over a request is stuck, and may be holding a thread. It ends itself. */
export const REQUEST_TIMEOUT_SECONDS = 12;

/**
 * Each is answered by `done` or `failed`, in order. At the end of its input the helper exits, and the agent leaves.
 *
 * It never detaches. A Frida that sees its agent go borrows `pid` again to free memory, and by then that id may be a
 * stranger's. After an attach that succeeds it gives up ptrace, since Frida tries the same when the program exits or
 * execs.
 */
export type HelperRequest =
  /** Opens the bootstrap thread's pipe and writes a byte. It is closed once Frida cannot borrow that thread. */
  | { readonly verb: "hold"; readonly lifeline: string }
  /** Frida insists on hooking the dynamic loader. `hook` is the offset in the loader at which it may. */
  | { readonly verb: "attach"; readonly pid: number; readonly hook: number }
  /** The agent is script 0, which is the default, and each loading of a user's has another number. */
  | { readonly verb: "load"; readonly source: string; readonly script?: number }
  | { readonly verb: "unload"; readonly script: number }
  /** `size` bytes on DATA_DESCRIPTOR go with the message. */
  | { readonly verb: "post"; readonly message: unknown; readonly script?: number; readonly size?: number }
  | ({ readonly verb: "compile" } & Project);

export const DATA_DESCRIPTOR = 3;

/** The helper makes a directory of these `files`, builds its entry.ts, and removes it even if the host has gone. */
export interface Project {
  readonly under: string;
  readonly files: Readonly<Record<string, string>>;
  /** The one import that is left as it is. */
  readonly external: string;
}

export interface Diagnostic {
  readonly category: string;
  readonly file?: { readonly path: string; readonly line: number; readonly character: number } | null;
  readonly text: string;
}

export interface Compiled {
  /** The directory that it was in. */
  readonly project: string;
  readonly bundle: string | null;
  readonly diagnostics: readonly Diagnostic[];
}

/** From a script, as Frida wraps it. */
export interface ScriptMessage {
  readonly type: string;
  readonly payload?: unknown;
  readonly description?: string;
}

export type HelperEvent =
  | { readonly event: "ready"; readonly version: string }
  | { readonly event: "done"; readonly result?: unknown }
  | { readonly event: "failed"; readonly message: string }
  | { readonly event: "message"; readonly message: ScriptMessage; readonly script: number }
  | { readonly event: "detached"; readonly reason: string };
