import { firstIndexWhere } from "../model/search.js";

/** File addresses from `start` up to `end`. They are plain numbers inside this folder, which handles millions. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export function covers(span: Span, address: number): boolean {
  return span.start <= address && address < span.end;
}

export function byStart(a: Span, b: Span): number {
  return a.start - b.start;
}

/** `spans` are sorted by their start. Of those that overlap, only the last to start is found. */
export function spanAt<T extends Span>(spans: readonly T[], address: number): T | undefined {
  const span = spans[firstIndexWhere(spans, (it) => it.start > address) - 1];
  return span && covers(span, address) ? span : undefined;
}
