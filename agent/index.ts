// Runs inside the traced program, on a thread of Frida's. No JavaScript runs at a hit.

type Reply = import("./protocol.js").Reply;
type Request = import("./protocol.js").Request;
type Verbs = import("./protocol.js").Verbs;

/** Left to itself, Frida would install signal handlers around each call. */
const PLAIN_CALL: NativeFunctionOptions = { exceptions: "propagate" };

const REPORT = { arrived: 0, leaving: 1 };

const verbs: Verbs = {
  start({ routine }) {
    const reportToBootstrap = new NativeFunction(ptr(routine), "void", ["int"], PLAIN_CALL);
    // Frida calls this before it unloads, also where its Frida helper has been killed.
    rpc.exports = { dispose: () => reportToBootstrap(REPORT.leaving) };
    reportToBootstrap(REPORT.arrived);
    return { tid: Process.getCurrentThreadId() };
  },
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
