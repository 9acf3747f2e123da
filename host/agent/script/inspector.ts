// Binds what a script asks of a held thread, with the debug information. The script reads the memory itself.

import { bindValue } from "../../compile/expression/bind.js";
import { SNAPSHOT_TIME } from "../../compile/expression/builtins.js";
import { computed } from "../../compile/expression/places.js";
import { type Shape, shapeOf } from "../../compile/expression/shape.js";
import { isSigned, pointerTo } from "../../compile/expression/types.js";
import { parseExpression, type TracepointSpec } from "../../compile/language/tracepoint.js";
import type { PlannerOptions } from "../../compile/planner.js";
import { readPrinters, usePrinters } from "../../compile/printers/printers.js";
import { FieldList } from "../../compile/probe/fields.js";
import { follow } from "../../compile/probe/follow.js";
import { resolveSites } from "../../compile/sites/resolve.js";
import { type CollectionLimits, DEFAULT_LIMITS } from "../../model/collection.js";
import { TracepinError } from "../../model/error.js";
import { cached } from "../../model/memo.js";
import { hasVaryingPc, type ProbeDescription } from "../../model/raw-snapshot.js";
import { MAX_SNAPSHOT_BYTES, WORD } from "../../model/record-layout.js";
import { relocate } from "../../model/relocation.js";
import { ONE, splitOffset, type Term, variable } from "../../model/term.js";
import { linkedType, type Type } from "../../model/type.js";
import { inMemory, type Scope, type Value } from "../../model/value.js";
import { Program } from "../../symbols/program.js";
import type { Site } from "../../symbols/site.js";
import { liveThreadOf } from "../../system/proc.js";
import { NO_COLLECTION } from "../../trace/values/machine.js";
import { ScalarReading } from "../../trace/values/reading.js";
import { calleeNamed } from "./callee.js";
import { errors } from "./errors.js";
import type { Access, Callee, NumberForm, Questions, ValueId } from "./protocol.js";

/** For a string that is asked for by itself. */
const LONGEST_TEXT = 64 * 1024;
const CONTEXT = variable(0);

/** `shape` is given for a part of a value that has no type of its own, as a branch of a printer's choice. */
interface Bound {
  readonly value: Value;
  readonly shape?: Shape;
  readonly isWhole?: boolean;
}

export interface InspectedRun {
  readonly pid: number;
  readonly options: PlannerOptions & { readonly stringSize: number };
  probe(number: number): ProbeDescription;
  spec(tracepoint: number): TracepointSpec;
}

/** Of a word that is loaded from a fixed distance past the context's address. */
function offsetOf(word: Term, size: number): number | undefined {
  if (word.op !== "load" || word.size !== size) return undefined;
  const { base, offset } = splitOffset(word.address);
  return base?.op === "variable" && base.index === 0 ? Number(offset) : undefined;
}

function numberFormOf(type: Type): NumberForm | undefined {
  const { form, width } = new ScalarReading(type);
  if (form === "f64") return "Float64";
  return form === "integer" ? (`${isSigned(type) ? "Int" : "Uint"}${width}` as NumberForm) : undefined;
}

export class Inspector implements Questions {
  /** The run's own are cut loose from their types at each plan. The newest is first, and has the libraries of its time. */
  readonly #programs: Program[] = [];
  readonly #sites = new Map<string, readonly Site[]>();
  readonly #scopes = new Map<Site, Scope>();
  readonly #values: Bound[] = [];
  readonly #targets = new Map<Type, ValueId>();
  readonly #limits: CollectionLimits;

  constructor(private readonly run: InspectedRun) {
    this.#limits = { ...DEFAULT_LIMITS, stringSize: run.options.stringSize };
  }

  get program(): Program {
    return this.#programs[0] ?? this.#open();
  }

  /** Does now what would otherwise keep the first held thread waiting. */
  prepare(spec: TracepointSpec): void {
    this.#sitesOf(spec);
  }

  bind(probe: number, expression: string, isWhole: number): ValueId {
    const scope = this.#scopeAt(this.run.probe(probe));
    const refuse = (): never => {
      throw new TracepinError("expression", "a state variable cannot be evaluated; collect it");
    };
    return this.#add({ value: bindValue(parseExpression(expression), scope, refuse), isWhole: isWhole !== 0 });
  }

  accessTo(id: ValueId): Access {
    const { value, shape = shapeOf(value, this.#limits), isWhole } = this.#values[id]!;
    return this.#relocated((isWhole ? undefined : this.#partsOf(value, shape)) ?? this.#whole(value, shape));
  }

  callee(probe: number, name: string): Callee {
    this.#scopeAt(this.run.probe(probe));
    const { result, ...callee } = calleeNamed(this.program, name);
    return { ...callee, result: typeof result === "string" ? result : this.#add({ value: computed(result, CONTEXT) }) };
  }

  close(): void {
    for (const program of this.#programs.splice(0)) program.close();
  }

  #open(): Program {
    const { pid, options } = this.run;
    const program = Program.ofProcess(liveThreadOf(pid), options);
    usePrinters(program, options.printers?.flatMap(readPrinters));
    this.#programs.unshift(program);
    this.#sites.clear();
    return program;
  }

  #sitesOf({ text, location }: TracepointSpec): readonly Site[] {
    const { program } = this;
    return cached(this.#sites, text, () => {
      try {
        return resolveSites(program, location);
      } catch (error) {
        if (error instanceof TracepinError) return [];
        throw error;
      }
    });
  }

  #scopeAt(probe: ProbeDescription): Scope {
    const { address, position, kind, collection } = probe;
    const isIt = (site: Site): boolean =>
      site.kind === kind &&
      (hasVaryingPc(probe) || this.program.image.live(site.module, site.address) === address) &&
      site.position.function === position.function &&
      site.position.line === position.line;
    const find = (): Site | undefined => this.#sitesOf(this.run.spec(probe.tracepoint)).find(isIt);
    const site = find() ?? (this.#open(), find());
    if (!site) throw errors.siteGone();
    return cached(this.#scopes, site, () => {
      const scope = site.scope();
      const { pc, language, atCall, frameAddress, parameters, locals, debugInfoAdvice } = scope;
      // The plan has added some, such as Go's `$task`.
      const given = new Map([["time", SNAPSHOT_TIME], ...(collection.scope.given ?? []), ...(scope.given ?? [])]);
      // prettier-ignore
      return {
        pc, language, atCall, frameAddress, parameters, locals, debugInfoAdvice, given, entry: site.entryProbe?.scope(),
        global: (name) => scope.global(name),
        type: (name) => scope.type(name),
        macro: (name) => scope.macro?.(name),
        errno: () => scope.errno(),
      };
    });
  }

  #add(bound: Bound): ValueId {
    return this.#values.push(bound) - 1;
  }

  #inContext(type: Type): ValueId {
    return cached(this.#targets, type, () => this.#add({ value: { type, place: inMemory(CONTEXT) } }));
  }

  #relocated(access: Access): Access {
    return relocate(access, this.#programs.flatMap(({ image }) => image.loaded).reverse());
  }

  #whole(value: Value, shape: Shape): Access {
    const limits = shape.kind === "text" ? { ...this.#limits, stringSize: LONGEST_TEXT } : this.#limits;
    const list = new FieldList();
    follow(list, value, limits, MAX_SNAPSHOT_BYTES);
    const collected = [{ name: "", kind: "value", value } as const];
    return { kind: "whole", collection: { ...NO_COLLECTION, collected, fields: list.fields, limits } };
  }

  #pointer(address: Term, target: Type): Access | undefined {
    if (["void", "opaque", "function"].includes(target.kind)) return undefined;
    const isIndexed = !["struct", "union", "variants", "array"].includes(target.kind);
    const [offset, { size }] = [offsetOf(address, WORD), target];
    return {
      kind: "pointer",
      type: pointerTo(target).name,
      address,
      offset,
      target: this.#inContext(target),
      size,
      isIndexed,
    };
  }

  /** Undefined for a value that has none to follow. */
  #partsOf(value: Value, shape: Shape): Access | undefined {
    const whole = (): ValueId => this.#add({ value, isWhole: true });
    switch (shape.kind) {
      case "scalar": {
        const [{ type }, word] = [shape, shape.words[0]!];
        if (type.kind === "pointer" || type.kind === "reference") return this.#pointer(word, linkedType(type.target));
        const [form, offset] = [numberFormOf(type), offsetOf(word, type.size)];
        return form && offset !== undefined ? { kind: "number", offset, form, whole: whole() } : undefined;
      }
      case "pointer": {
        const { type, place } = shape.target;
        return place.kind === "memory" ? this.#pointer(place.address, type) : undefined;
      }
      case "record": {
        if (shape.format !== undefined) return undefined;
        const { type, place } = value;
        const members = shape.members.map((member) => [member.name, this.#add({ value: member.value })] as const);
        const address = place.kind === "memory" ? place.address : undefined;
        return {
          kind: "record",
          type: type.name,
          address,
          size: type.size,
          members,
          whole: whole(),
          neighbour: this.#inContext(type),
        };
      }
      case "sequence": {
        const { place, length, element, dimensions } = shape;
        if (place.kind !== "memory" || dimensions) return undefined;
        const first = place.address;
        return { kind: "sequence", first, length, stride: element.size, element: this.#inContext(element) };
      }
      case "items": {
        const { walk, size, item } = shape;
        const key = item.key && this.#add({ value: item.key, isWhole: true });
        return { kind: "items", walk, arguments: shape.arguments, size, key, value: this.#add({ value: item.value }) };
      }
      case "dynamic":
        return shape.style === "variant" ? undefined : this.#partsOf(value, shape.otherwise);
      case "choice": {
        const [then, otherwise] = [shape.then, shape.otherwise].map((branch) => this.#add({ value, shape: branch }));
        const choices = [
          { holds: shape.condition, value: then! },
          { holds: ONE, value: otherwise! },
        ];
        return { kind: "choice", choices };
      }
      case "variants": {
        const choices = shape.variants.map(({ name, holds, value: fields }) => {
          const inner = shapeOf(fields, this.#limits);
          const [first, second] = inner.kind === "record" ? inner.members : [];
          // As in JSON, a variant without fields is its name, and the one field of a tuple stands for it.
          if (!first) return { holds, value: whole() };
          return { holds, name, value: this.#add({ value: first.name === "0" && !second ? first.value : fields }) };
        });
        return { kind: "choice", choices };
      }
      default:
        return undefined;
    }
  }
}
