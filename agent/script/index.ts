// `tracepin/agent`. Frida loads this beside the agent, in a QuickJS runtime of its own, and it loads the user's script.

import { HEARTBEAT_MS, ON_EVALUATION, SCRIPT_MODULE, type Start } from "../../host/agent/script/protocol.js";
import type * as Api from "./api.js";
import { end, fail, listen, queue, takeTurnLater } from "./channel.js";
import { adaptFridaGlobals } from "./frida-globals.js";
import { dropHits, takeBatch } from "./hits.js";
import { emit as emitValues } from "./output.js";
import { connect, LIMIT, limits, setHeapLimit } from "./runtime.js";
import { checkedMs, noteChangeMade, sendChange, tracepoint as place } from "./tracepoints.js";

const lastCalls: (() => unknown)[] = [];

export const tracepoint: typeof Api.tracepoint = place;
export const emit: typeof Api.emit = emitValues;

export const onEnd: typeof Api.onEnd = (callback) => {
  if (typeof callback !== "function") throw new TypeError("onEnd takes a function");
  lastCalls.push(callback);
};

export const setLimits: typeof Api.setLimits = ({ time, memory }) => {
  if (time !== undefined) limits[LIMIT.time] = checkedMs("time", time);
  if (memory !== undefined && !(memory >= 1)) throw new RangeError("`memory` must be a number of bytes");
  if (memory !== undefined) setHeapLimit(memory);
};

function reportLoaded(): void {
  noteChangeMade();
  sendChange();
  queue({ is: "loaded" });
}

function start(given: Start): void {
  connect(given);
  adaptFridaGlobals();
  // Its top level has then run up to its first `await`, if it has one.
  Object.assign(globalThis, { [ON_EVALUATION]: () => takeTurnLater(reportLoaded) });
  Script.load(SCRIPT_MODULE, given.source).catch(fail);
  setInterval(() => queue({ is: "alive" }), HEARTBEAT_MS);
}

function finish(): void {
  dropHits();
  const done = (): void => end({ is: "finished" });
  Promise.all(lastCalls.splice(0).map((call) => call())).then(done, fail);
}

listen((message, data) => {
  if (message.is === "start") start(message);
  else if (message.is === "hits") takeBatch(message, data!);
  else if (message.is === "changed") noteChangeMade();
  else if (message.is === "finish") finish();
});
