import { EVENT } from "../../generated/layout.js";
import { hex, liveAddress, type LiveAddress, toFile } from "../../model/address.js";
import { applyBinary, applyUnary } from "../../model/arithmetic.js";
import { TracepinError } from "../../model/error.js";
import type { EventLocation } from "../../model/location.js";
import { WORD } from "../../model/record-layout.js";
import { relocate } from "../../model/relocation.js";
import type { Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import type { Program } from "../../symbols/program.js";
import type { Site } from "../../symbols/site.js";
import { bindValue } from "../expression/bind.js";
import { misuse } from "../expression/errors.js";
import { computed } from "../expression/places.js";
import { arrayOf, INT, LONG, SHORT, UNSIGNED_CHAR } from "../expression/types.js";
import { parseExpression } from "../language/tracepoint.js";
import { globalScope, signalledSite } from "./signalled.js";

type Target = Extract<EventLocation, { kind: "watch" }>["target"];

interface Watched {
  readonly address: LiveAddress;
  readonly type: Type;
}

const unwatchable = (what: string, why: string, ...hints: string[]): TracepinError =>
  new TracepinError("location", `\`${what}\` cannot be watched: ${why}`, hints);

/** As the process's memory is now. Undefined where it depends on a thread, or leads to unreadable memory. */
function valueNow(program: Program, term: Term): bigint | undefined {
  const [first, second] = (
    term.op === "binary"
      ? [term.left, term.right]
      : term.op === "unary"
        ? [term.operand]
        : term.op === "load"
          ? [term.address]
          : []
  ).map((it) => valueNow(program, it));
  if (term.op === "constant") return term.value;
  if (first === undefined) return undefined;
  if (term.op === "unary") return applyUnary(term.operator, first);
  if (term.op === "binary") return second === undefined ? undefined : applyBinary(term.operator, first, second);
  const bytes = term.op === "load" ? program.image.memory.read(first, term.size) : undefined;
  return bytes?.length ? Buffer.concat([bytes], WORD).readBigUInt64LE() : undefined;
}

function byExpression(program: Program, text: string): Watched {
  const { type, place } = bindValue(parseExpression(text), globalScope(program, program.modules[0]!), () => {
    throw misuse.notInMemory();
  });
  if (place.kind === "missing") throw unwatchable(text, place.why);
  if (place.kind !== "memory")
    throw unwatchable(text, "it has no address", "for a bit field, watch the struct around it");
  const address = valueNow(program, relocate(place.address, program.image.loaded));
  if (address === undefined) throw unwatchable(text, "each thread has its own, or it lies behind a bad pointer");
  if (type.size === 0) throw unwatchable(text, "its size is not known", `give one, as in watch:*${hex(address)}@8`);
  return { address: liveAddress(address), type };
}

/** An address that is not mapped is taken as the program's file states it. */
function byRange({ image, modules }: Program, { address, size }: Exclude<Target, string>): Watched {
  const type = [UNSIGNED_CHAR, SHORT, INT, LONG].find((it) => it.size === size) ?? arrayOf(UNSIGNED_CHAR, size);
  const isMapped = image.memory.read(address, 1).length > 0;
  return { address: liveAddress(isMapped ? address : address + image.biasOf(modules[0]!)), type };
}

function valueIn(part: "old_value" | "new_value", type: Type): Value {
  const words = Array.from({ length: Math.ceil(type.size / WORD) }, (_, word) => EVENT[part] + word * WORD);
  return computed(type, ...words.map((offset): Term => ({ op: "event", offset })));
}

export function watchSite(program: Program, target: Target): Site {
  const { address, type } = typeof target === "string" ? byExpression(program, target) : byRange(program, target);
  const name = typeof target === "string" ? target : `*${hex(target.address)}`;
  const largest = EVENT.new_value - EVENT.old_value;
  if (type.size > largest)
    throw unwatchable(
      name,
      `it has ${type.size} bytes, and the processor watches ${largest} at most`,
      "watch a member",
    );
  const isMapped = program.image.memory.read(address, type.size).length === type.size;
  if (program.image.memory.isLive && !isMapped) throw unwatchable(name, "no memory is mapped there");
  const module = program.modules[0]!;
  program.image.isProcessSpecific = true;
  const scope = globalScope(program, module, [
    ["old", valueIn("old_value", type)],
    ["new", valueIn("new_value", type)],
  ]);
  const site = signalledSite(module, "watch", scope);
  return {
    ...site,
    address: toFile(address, program.image.biasOf(module)),
    watchedSize: type.size,
    defaults: ["$old", "$new", "$stack"],
  };
}
