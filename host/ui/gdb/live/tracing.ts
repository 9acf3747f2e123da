// GDB's trace experiment, from `tstart` to its stop.

import { TIMESTAMP } from "../../../command/gdb-files/lines.js";
import { both, ZERO } from "../../../compile/expression/terms.js";
import { binary, select } from "../../../model/arithmetic.js";
import type { Field } from "../../../model/probe.js";
import type { RawSnapshot } from "../../../model/raw-snapshot.js";
import { constant, type Term } from "../../../model/term.js";
import type { Definition, Experiment, TraceStop } from "../format/experiment.js";
import { Malformed, numberIn, partsOf, textIn } from "../format/hex.js";
import { decodeBlocks, encodeFrame, frameConverter, HEADER, type TraceFrame } from "../format/trace-frame.js";
import { REGISTER_BLOCK_SIZE } from "../format/registers.js";
import type { Frames, Handlers } from "../server/packets.js";
import { type Collecting, compileActions, compileCondition, stateTerm } from "./compile.js";
import { conditionOf, Download } from "./download.js";
import { type LiveProbe, microseconds, type Probes } from "./probes.js";
import type { Code } from "./code.js";

/** gdbserver's. */
export const DEFAULT_BUFFER_SIZE = 5 << 20;
const MAX_BUFFER_SIZE = 1 << 30;
/** The number of frames is limited too, since each costs the host more than its bytes. */
const MAX_FRAMES = 2_000_000;

type Entry = Pick<TraceFrame, "pc" | "known"> & { readonly bytes: Buffer };

/** GDB's trace buffer, which the host keeps. Frames count for as many bytes as they would in gdbserver's. */
class FrameBuffer implements Frames {
  size = DEFAULT_BUFFER_SIZE;
  isCircular = false;
  created = 0;
  /** Whether GDB has looked at any frame since the last one came. */
  hasBeenRead = false;
  #used = 0;
  #entries: Entry[] = [];
  /** The entries before this index have been discarded. */
  #first = 0;

  get count(): number {
    return this.#entries.length - this.#first;
  }

  get free(): number {
    return Math.max(0, this.size - this.#used);
  }

  clear(): void {
    [this.#entries, this.#first, this.#used, this.created, this.hasBeenRead] = [[], 0, 0, 0, false];
  }

  /** Gives the frame's size without its header, or nothing where there is no room for it. */
  add(frame: TraceFrame): number | undefined {
    const bytes = encodeFrame(frame.tracepoint, frame);
    const fits = (): boolean => bytes.length <= this.free && this.count < MAX_FRAMES;
    if (bytes.length > this.size || (!this.isCircular && !fits())) return undefined;
    while (!fits()) this.#used -= this.#entries[this.#first++]!.bytes.length;
    if (this.#first > this.count) [this.#entries, this.#first] = [this.#entries.slice(this.#first), 0];
    this.#entries.push({ bytes, pc: frame.pc, known: frame.known });
    this.#used += bytes.length;
    this.created++;
    this.hasBeenRead = false;
    return bytes.length - HEADER.size;
  }

  at(number: number): TraceFrame | undefined {
    const entry = this.#entries[this.#first + number];
    if (!entry) return undefined;
    this.hasBeenRead = true;
    const { bytes, pc, known } = entry;
    const tracepoint = bytes.readUInt16LE(HEADER.tracepoint);
    return { tracepoint, pc, known, ...decodeBlocks(bytes.subarray(HEADER.size), REGISTER_BLOCK_SIZE)! };
  }

  find(from: number, matches: (tracepoint: number, pc: bigint) => boolean): number | undefined {
    for (let number = from; number < this.count; number++) {
      const { bytes, pc } = this.#entries[this.#first + number]!;
      if (matches(bytes.readUInt16LE(HEADER.tracepoint), pc)) return number;
    }
    return undefined;
  }
}

const MAX_NOTE_CHARACTERS = 200;
const STOPPED_BY_GDB: TraceStop = { kind: "tstop", text: "" };

/** The state variables behind an experiment. */
const NAMES = {
  variable: (number: number) => `variable ${number}`,
  hits: (tracepoint: number) => `hits ${tracepoint}`,
  enabled: ({ number, address }: Definition) => `enabled ${number} ${address}`,
  /** The probes of an earlier experiment may still be in place. */
  running: (serial: number) => `running ${serial}`,
};

export class Tracing {
  readonly frames = new FrameBuffer();
  readonly #download = new Download();
  readonly #notes = new Map<string, string>();
  /** Those of the experiment that is running, by the variables that enable them. */
  readonly #placed = new Map<string, LiveProbe>();
  #serial = 0;
  #stop: TraceStop | undefined = { kind: "tnotrun" };
  /** Hits from before a stop are still taken, as they arrive. */
  isTaking = false;
  #stopping = Promise.resolve();
  #times = { startTime: 0, stopTime: 0 };

  constructor(
    private readonly probes: Probes,
    private readonly code: Code,
    /** GDB has sent a tracepoint for this address. */
    private readonly onDefine: (address: bigint) => void,
    /** Nothing of the experiment is needed in the program any more. */
    private readonly onStop: () => Promise<void>,
  ) {}

  readonly handlers: Handlers = {
    QTinit: () => this.#clear(),
    QTDP: (rest) => this.#define(rest),
    QTDPsrc: (rest) => this.#download.addSource(rest),
    QTDV: (rest) => this.#declare(rest),
    QTEnable: (rest) => this.#enable(rest, true),
    QTDisable: (rest) => this.#enable(rest, false),
    QTBuffer: (rest) => this.#setBuffer(rest),
    QTNotes: (rest) => this.#takeNotes(rest),
    QTStop: () => this.stop(STOPPED_BY_GDB),
    QTro: () => "OK",
    // A jump fits any instruction, or a trap does.
    qTMinFTPILen: () => "1",
  };

  get isRunning(): boolean {
    return this.#stop === undefined;
  }

  get isFull(): boolean {
    return this.#stop?.kind === "tfull";
  }

  get isUnread(): boolean {
    return this.isRunning || (this.#stop?.kind !== "tnotrun" && !this.frames.hasBeenRead);
  }

  variable(number: number): bigint | undefined {
    const variable = this.#download.variables.get(number);
    return variable && (variable.name === TIMESTAMP ? BigInt(microseconds()) : this.probes.get(NAMES.variable(number)));
  }

  async experiment(): Promise<Experiment> {
    await this.#noticePassCount();
    await this.#stopping;
    const { count: frames, created, size, free, isCircular } = this.frames;
    const note = (name: string): string => this.#notes.get(name) ?? "";
    const stop = this.#stop?.kind === "tstop" ? { ...this.#stop, text: this.#stop.text || note("tstop") } : this.#stop;
    const buffer = { size, free, isCircular };
    return {
      status: { stop, frames, created, buffer, ...this.#times, user: note("user"), notes: note("notes") },
      definitions: this.#download.definitions,
      variables: [...this.#download.variables.values()],
    };
  }

  async start(): Promise<void> {
    await this.stop(STOPPED_BY_GDB);
    const { definitions, variables } = this.#download;
    this.#serial++;
    this.frames.clear();
    for (const definition of definitions) [definition.hits, definition.usage] = [0, 0];
    for (const { number } of definitions) this.probes.set(NAMES.hits(number), 0);
    const probes = definitions.map((definition) => this.#probeOf(definition));
    for (const { number, initial } of variables.values()) this.probes.set(NAMES.variable(number), initial);
    this.probes.set(NAMES.running(this.#serial), 0);
    await this.probes.place(probes);
    [this.#stop, this.isTaking, this.#times] = [undefined, true, { startTime: microseconds(), stopTime: 0 }];
    this.probes.set(NAMES.running(this.#serial), 1);
  }

  /** Settles once every frame is in the buffer. */
  stop(reason: TraceStop): Promise<void> {
    if (!this.isRunning) return this.#stopping;
    this.#stop = this.#passCountReached() ?? reason;
    this.#times.stopTime = microseconds();
    this.probes.set(NAMES.running(this.#serial), 0);
    this.probes.discard(this.#placed.values());
    this.#placed.clear();
    const caughtUp = this.onStop().then(() => this.probes.caughtUp());
    return (this.#stopping = caughtUp.then(() => void (this.isTaking = false)));
  }

  async #clear(): Promise<void> {
    await this.stop(STOPPED_BY_GDB);
    this.#download.definitions = [];
    this.frames.clear();
  }

  #define(packet: string): void {
    const definition = this.#download.define(packet, (address) => this.code.fileAt(address));
    if (!definition) return;
    this.onDefine(definition.address);
    if (this.isRunning) this.probes.placeSoon(this.#probeOf(definition));
  }

  #declare(text: string): void {
    const { number, initial } = this.#download.addVariable(text);
    this.probes.set(NAMES.variable(number), initial);
  }

  #enable(text: string, isEnabled: boolean): void {
    const definition = this.#download.find(...(partsOf(text, ":", 2) as [string, string]));
    definition.isEnabled = isEnabled;
    this.probes.set(NAMES.enabled(definition), Number(isEnabled));
  }

  #setBuffer(text: string): void {
    const [setting, value] = partsOf(text, ":", 2);
    if (setting === "circular") this.frames.isCircular = numberIn(value, 1) === 1;
    else if (setting !== "size") throw new Malformed("expected circular or size");
    else this.frames.size = value === "-1" ? DEFAULT_BUFFER_SIZE : Math.min(numberIn(value), MAX_BUFFER_SIZE);
  }

  #takeNotes(text: string): void {
    for (const note of text.split(";").filter(Boolean)) {
      const [name = "", digits] = partsOf(note, ":", 2);
      if (["user", "notes", "tstop"].includes(name))
        this.#notes.set(name, textIn(digits).slice(0, MAX_NOTE_CHARACTERS));
    }
  }

  #passCountReached(): TraceStop | undefined {
    const reached = this.#download.definitions.find(
      ({ number, passCount }) => passCount > 0 && this.probes.get(NAMES.hits(number)) >= passCount,
    );
    return reached && { kind: "tpasscount", tracepoint: reached.number };
  }

  async #noticePassCount(): Promise<void> {
    const reason = this.isRunning ? this.#passCountReached() : undefined;
    if (reason) await this.stop(reason);
  }

  readonly #nameOf = (number: number): string | undefined => {
    const variable = this.#download.variables.get(number);
    if (!variable) throw new Malformed(`state variable ${number} was never defined`);
    return variable.name === TIMESTAMP ? undefined : NAMES.variable(number);
  };

  /** The hit that reaches a pass count turns every probe off by itself, so that not one more is made. */
  #passCounting({ number, passCount }: Definition): { tests: Term[]; fields: Field[] } {
    if (passCount === 0) return { tests: [], fields: [] };
    const hits = NAMES.hits(number);
    const isLast = binary("lessUnsigned", constant(passCount - 1), stateTerm(hits));
    return {
      tests: [binary("lessUnsigned", stateTerm(hits, "add", constant(1)), constant(passCount + 1))],
      fields: [{ kind: "result", term: select(isLast, stateTerm(NAMES.running(this.#serial), "set"), ZERO) }],
    };
  }

  #probeOf(definition: Definition): LiveProbe {
    const { number, address, stepCount, passCount } = definition;
    const [atHit, atStep] = [address, undefined].map((pc) => ({ pc, nameOf: this.#nameOf }));
    const hit = compileActions(definition.actions, atHit!);
    const step = compileActions(definition.stepActions, atStep!);
    const bytecode = conditionOf(definition);
    const counting = this.#passCounting(definition);
    const gates = [NAMES.running(this.#serial), NAMES.enabled(definition)].map((name) => stateTerm(name));
    const tests = [...gates, ...(bytecode ? [compileCondition(bytecode, atHit!)] : []), ...counting.tests];
    this.probes.set(NAMES.enabled(definition), Number(definition.isEnabled));

    const condition = tests.reduce((all, test) => both(all, test));
    const serial = this.#serial;
    const [ofHit, ofStep] = [this.#converter(number, hit), this.#converter(number, step)];
    const probe: LiveProbe = {
      spec: {
        ...this.code.specAt(address, { condition, fields: [...hit.fields, ...counting.fields] }),
        ...(stepCount > 0 && { stepping: { count: stepCount, collect: [], program: { fields: step.fields } } }),
      },
      take: (frame) => {
        if (!this.isTaking || serial !== this.#serial) return;
        const isStep = frame.probe.kind === "step";
        if (!isStep) definition.hits++;
        const size = this.frames.add((isStep ? ofStep : ofHit)(frame));
        if (size === undefined) return this.#overflow();
        definition.usage += size;
        if (passCount > 0 && stepCount === 0) void this.#noticePassCount();
      },
    };
    const earlier = this.#placed.get(NAMES.enabled(definition));
    if (earlier) this.probes.discard([earlier]);
    this.#placed.set(NAMES.enabled(definition), probe);
    return probe;
  }

  #overflow(): void {
    void this.stop({ kind: "tfull" });
    // The buffer filled before any other reason to stop arose, however late the host sees that.
    [this.#stop, this.isTaking] = [{ kind: "tfull" }, false];
  }

  #converter(tracepoint: number, { fields, variables, clock }: Collecting): (frame: RawSnapshot) => TraceFrame {
    const convert = frameConverter({ tracepoint, fields, variables, needsPc: false });
    if (clock === undefined) return convert;
    return (frame) => {
      const converted = convert(frame);
      const time = BigInt(microseconds(this.probes.clockAt(frame)));
      return { ...converted, variables: new Map([...converted.variables, [clock, time]]) };
    };
  }
}
