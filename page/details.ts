import type { Details, SourceExcerpt } from "../host/ui/view/protocol.js";
import { Loader } from "./api.js";
import { byId, element } from "./dom.js";
import { durationText, secondsText } from "./format.js";
import { state, update, watch } from "./state.js";
import { startVariables } from "./variables.js";
import { bringIntoSight } from "./zoom.js";

const STACK_ENDINGS: Record<Details["stackIs"], string> = {
  whole: "",
  cut: "No further callers were recorded.",
  "not collected": "Collect $stack to see the callers.",
};

function showSource(source: SourceExcerpt): void {
  const box = byId("source");
  if (source.kind === "absent") return box.replaceChildren(element("p", "quiet note", source.why));
  const lines = source.lines.map((text, index) => {
    const number = source.first + index;
    const className = number === source.line ? "line current" : "line";
    return element("div", className, element("span", "quiet", String(number)), element("code", {}, text));
  });
  box.replaceChildren(...lines);
  const current = lines[source.line - source.first]!;
  box.scrollTo(0, current.offsetTop - (box.clientHeight - current.offsetHeight) / 2);
}

function showFacts({ frame, name, kind, time, duration, pid, tid, tracepoint }: Details): void {
  Object.assign(byId("snapshot-name"), { textContent: `#${frame} ${name} ${kind}`.trim(), title: name });
  byId("snapshot-facts").textContent = [
    `${secondsText(time)} s`,
    ...(duration === null ? [] : [`took ${durationText(duration)}`]),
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

export function startDetails(): void {
  const loader = new Loader(byId("details"));
  const sourceLoader = new Loader(byId("source-panel"));

  function showStack(details: Details, chosen: number): void {
    const callers = details.stack.map(({ name, place, pc }, level) =>
      element(
        "button",
        {
          className: "caller",
          title: `${name}\n${place}\n${pc}`,
          ariaCurrent: String(level === chosen),
          onclick: () => showStack(details, level),
        },
        element("span", {}, name),
        element("span", "quiet", place.split("/").at(-1) || pc),
      ),
    );
    byId("stack").replaceChildren(...callers, element("p", "quiet note", STACK_ENDINGS[details.stackIs]));
    sourceLoader.load(async (ask) => {
      const source = await ask("source", { frame: details.frame, level: chosen });
      const { place, pc } = details.stack[chosen]!;
      Object.assign(byId("source-place"), { textContent: place || pc, title: place });
      showSource(source);
      sourceLoader.say("");
    });
  }

  startVariables();
  watch(["frame"], () => {
    const { frame } = state;
    if (frame === undefined) return loader.say("No snapshot is chosen.");
    loader.load(async (ask) => {
      const details = await ask("snapshot", { frame });
      loader.say("");
      byId("details").classList.remove("empty");
      showFacts(details);
      showRegisters(details);
      showStack(details, details.level);
      const isFirst = !state.details;
      update({ details });
      if (!isFirst) bringIntoSight({ from: details.time - (details.duration ?? 0), to: details.time });
    });
  });
}
