import { cached, groupBy } from "../../../model/memo.js";
import { WORD } from "../../../model/record-layout.js";
import type { SavedFrame, SavedLocation, Tfile } from "./tfile.js";

/** What a first reading of the file finds of the frames at one instruction. */
export interface Survey {
  readonly location: SavedLocation;
  readonly pc: bigint;
  readonly isStep: boolean;
  /** Zero where they have none. */
  readonly registerBytes: number;
  /** The most bytes in the first block of memory, in the second, and so on. */
  readonly blockSizes: number[];
}

/** Gives each frame with its instruction's survey, which it keeps up to date. */
export function* surveyed(file: Tfile, surveys: Map<string, Survey>): Generator<[SavedFrame, Survey]> {
  const byNumber = groupBy(file.locations, ({ number }) => number);
  const pcOffset = file.offsets.get("rip") ?? Infinity;
  const stepsLeft = new Map<number, number>();
  for (const frame of file.frames()) {
    const { tracepoint, registers, memory } = frame;
    const locations = byNumber.get(tracepoint);
    if (!locations) continue;
    const pc = registers && pcOffset + WORD <= registers.length ? registers.readBigUInt64LE(pcOffset) : undefined;
    const own = locations.find(({ address }) => address === pc);
    const location = own ?? locations[0]!;
    // Without its pc, a step is known only by following a hit.
    const isStep = location.stepCount > 0 && (pc === undefined ? (stepsLeft.get(tracepoint) ?? 0) > 0 : !own);
    stepsLeft.set(tracepoint, isStep ? (stepsLeft.get(tracepoint) ?? 0) - 1 : location.stepCount);
    const found = { location, pc: pc ?? location.address, isStep, registerBytes: registers?.length ?? 0 };
    const key = [tracepoint, found.pc, isStep, found.registerBytes].join();
    const survey = cached(surveys, key, (): Survey => ({ ...found, blockSizes: [] }));
    memory.forEach(({ bytes }, at) => (survey.blockSizes[at] = Math.max(survey.blockSizes[at] ?? 0, bytes.length)));
    yield [frame, survey];
  }
}
