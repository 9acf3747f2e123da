import type { Details } from "../host/ui/view/protocol.js";
import { Loader } from "./api.js";
import { byId, element } from "./dom.js";
import { durationText, secondsText } from "./format.js";
import { chosenLevel, placeText, startSource } from "./source.js";
import { onChange, state, update, watch } from "./state.js";
import { startVariables } from "./variables.js";
import { bringIntoSight } from "./zoom.js";

const STACK_ENDINGS: Record<Details["stackIs"], string> = {
  whole: "",
  cut: "No further callers were recorded.",
  "not collected": "Collect $stack to see the callers.",
};

function showFacts({ frame, name, kind, time, call, pid, tid, task, tracepoint }: Details): void {
  Object.assign(byId("snapshot-name"), { textContent: `#${frame} ${name} ${kind}`.trim(), title: name });
  byId("snapshot-facts").textContent = [
    `${secondsText(time)} s`,
    ...(call ? [`took ${durationText(call.to - call.from)}`] : []),
    ...(task ? [task] : []),
    `thread ${tid}`,
    `tracepoint ${tracepoint}`,
  ].join(" · ");
  byId("snapshot-facts").title = `process ${pid}`;
}

function showRegisters({ registers, kind }: Details): void {
  const cells = registers.map(([name, hex]) => element("div", "register", element("span", "quiet", name), hex));
  const couldHaveMore = kind !== "sample" && kind !== "wait" && !registers.some(([name]) => name === "eflags");
  byId("registers").replaceChildren(
    ...cells,
    element("p", "quiet note", couldHaveMore ? "Collect $regs to see them all." : ""),
  );
}

function showStack(): void {
  const chosen = chosenLevel();
  if (!chosen) return;
  const { stack, stackIs } = state.details!;
  const callers = stack.map((each, level) =>
    element(
      "button",
      {
        className: "caller",
        title: `${each.name}\n${placeText(each)}\n${each.pc}`,
        ariaCurrent: String(each === chosen),
        onclick: () => update({ level }),
      },
      element("span", {}, each.name),
      element("span", "quiet", placeText(each).split("/").at(-1) || each.pc),
    ),
  );
  byId("stack").replaceChildren(...callers, element("p", "quiet note", STACK_ENDINGS[stackIs]));
}

export function startDetails(): void {
  const loader = new Loader(byId("details"));

  function show(details: Details): void {
    loader.say("");
    byId("details").classList.remove("empty");
    if (JSON.stringify(details) === JSON.stringify(state.details)) return;
    showFacts(details);
    showRegisters(details);
    update({ details });
  }

  /** A pasted address, or a circular run's next checkpoint, may lack the snapshot. Another's values must not stay up. */
  function showNone(error: Error): never {
    if (error.name !== "AbortError") {
      byId("details").classList.add("empty");
      byId("snapshot-name").textContent = "Snapshot";
      update({ details: undefined });
    }
    throw error;
  }

  startVariables();
  startSource();
  onChange(["details", "level", "frame"], showStack);
  // A trace that grows may bring the call's return.
  watch(["frame", "overview"], (given) => {
    const { frame } = state;
    if (frame === undefined) return loader.say("No snapshot is chosen.");
    // An address has its own range of time, and a flame graph would change with the range.
    const mayMove = state.details && "frame" in given && !("zoom" in given || "box" in given);
    loader.load(async (ask) => {
      const details = await ask("snapshot", { frame }, show).catch(showNone);
      show(details);
      const { time, kind, call } = details;
      if (mayMove) bringIntoSight({ from: call && kind !== "" ? call.from : time, to: time });
    });
  });
}
