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
  | { readonly verb: "load"; readonly source: string }
  | { readonly verb: "post"; readonly message: unknown };

export type HelperEvent =
  | { readonly event: "ready"; readonly version: string }
  | { readonly event: "done" }
  | { readonly event: "failed"; readonly message: string }
  /** From the script, as Frida wraps it. */
  | { readonly event: "message"; readonly message: { type: string; payload?: unknown; description?: string } }
  | { readonly event: "detached"; readonly reason: string };
