// Runs inside the traced program, on a thread of Frida's. No JavaScript runs at a hit.

type Reply = import("./protocol.js").Reply;
type Request = import("./protocol.js").Request;
type Verbs = import("./protocol.js").Verbs;

/** Left to itself, Frida would install signal handlers around each call. */
const PLAIN_CALL: NativeFunctionOptions = { exceptions: "propagate" };

const verbs: Verbs = {
  start: () => ({ tid: Process.getCurrentThreadId() }),
  serve({ routine }) {
    new NativeFunction(ptr(routine), "void", [], PLAIN_CALL)();
    return {};
  },
};

function answer({ verb, argument }: Request): Reply {
  try {
    return { result: verbs[verb](argument as never) };
  } catch (error) {
    return { failure: (error as Error).message };
  }
}

function listen(): void {
  recv((request: Request) => {
    listen();
    send(answer(request));
  });
}

listen();
