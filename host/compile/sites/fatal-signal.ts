import { constants } from "node:os";
import { EVENT } from "../../generated/layout.js";
import type { Term } from "../../model/term.js";
import type { EnumType } from "../../model/type.js";
import type { Program } from "../../symbols/program.js";
import type { Site } from "../../symbols/site.js";
import { computed } from "../expression/places.js";
import { INT, VOID_POINTER } from "../expression/types.js";
import { provided } from "../expression/terms.js";
import { globalScope, signalledSite } from "./signalled.js";

const SIGNAL: EnumType = {
  kind: "enum",
  name: "signal",
  size: INT.size,
  signed: true,
  enumerators: Object.entries(constants.signals).map(([name, number]) => ({ name, value: BigInt(number) })),
};

const ofEvent = (part: "signal" | "address" | "has_address"): Term => ({ op: "event", offset: EVENT[part] });

export function fatalSignalSite(program: Program): Site {
  const module = program.modules[0]!;
  const address = provided(ofEvent("has_address"), ofEvent("address"), "the kernel gives no address with this signal");
  const scope = globalScope(program, module, [
    ["signal", computed(SIGNAL, ofEvent("signal"))],
    ["fault_address", computed(VOID_POINTER, address)],
  ]);
  return { ...signalledSite(module, "signal", scope), defaults: ["$signal", "$fault_address", "$regs", "$stack"] };
}
