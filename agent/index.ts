// Runs inside the traced program, on a thread of Frida's.

import { Run } from "./run.js";

type Reply = import("./protocol.js").Reply;
type Request = import("./protocol.js").Request;
type Verbs = import("./protocol.js").Verbs;

let run: Run | undefined;

function started(): Run {
  if (!run) throw new Error("the run has not been started");
  return run;
}

const verbs: Verbs = {
  start({ runtime }) {
    run = new Run(runtime);
    return { tid: Process.getCurrentThreadId() };
  },
  mapBuffer({ descriptor, size, inherited }) {
    return { start: started().memory.mapBuffer(descriptor, size, inherited).toString() };
  },
  map({ size, places, use }) {
    const candidates = places.map((place) => ptr(place));
    return { start: started().memory.map(size, candidates, use).toString() };
  },
  serve() {
    started().serve();
    return {};
  },
  handOver() {
    run = undefined;
    return {};
  },
  release({ unmap }) {
    started().release(unmap);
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

// Frida calls this however the script ends, the death of the host or of the engine included.
rpc.exports = { dispose: () => run?.abandon() };
