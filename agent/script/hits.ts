// Calls the callbacks, for one hit after another.

import { type Batch, type NewProbe, type Origin, unpack } from "../../host/agent/script/protocol.js";
import { layoutOf } from "../../host/trace/catalogue.js";
import { machineOver } from "../../host/trace/values/machine.js";
import { snapshotAt } from "../../host/trace/values/snapshot.js";
import type { Hit } from "./api.js";
import { catalogue, fillRows, rows } from "./batch.js";
import { beforeEnd, beforeFlush, fail, queue, takeTurnLater } from "./channel.js";
import { callHeld, HoldEnded, isWaiting, ticketAt } from "./held-hits.js";
import { type Handler, quickHandler } from "./quick-hits.js";
import { LIMIT, limits, releaseHold } from "./runtime.js";
import { afterArming, type Callback, callbacks, onRemoval, requestCount, stacks } from "./tracepoints.js";

const machine = machineOver(rows);
const hitAt = (row: number): Hit => snapshotAt(machine.moveTo(row));

const waiting: (readonly [Batch, ArrayBuffer])[] = [];
const probes: NewProbe[] = [];
/** By probe. */
const handlers: Handler[] = [];
/** The next hit of the batch, or the one whose callback is running. */
let row = 0;
let isCalling = false;
let isScheduled = false;
let reportedRow = 0;
let late: number[] = [];

export function origin(): Origin | undefined {
  return isCalling ? { probe: rows.probe[row]!, pid: rows.pid[row]!, tid: rows.tid[row]! } : undefined;
}

function heldHandler(callback: Callback): Handler {
  return (own) => {
    const [ticket, requestsBefore] = [ticketAt(own), requestCount];
    try {
      if (!isWaiting(ticket)) throw new HoldEnded();
      callHeld(own, hitAt(own), callback);
    } catch (error) {
      if (!(error instanceof HoldEnded)) throw error;
      late.push(rows.probe[own]!);
    }
    // So the thread misses none of the tracepoints that its callback has asked for.
    if (requestCount > requestsBefore) afterArming(() => releaseHold(ticket));
    else releaseHold(ticket);
  };
}

function handlerFor({ number, description, id, isHeld }: NewProbe): Handler {
  const callback = id === undefined ? undefined : callbacks.get(id);
  if (!callback) return isHeld ? (own) => releaseHold(ticketAt(own)) : () => undefined;
  if (isHeld) return heldHandler(callback);
  const unheld = callback as (hit: Hit) => unknown;
  const usual: Handler = (own) => void unheld(hitAt(own));
  return (first) => (handlers[number] = quickHandler(description, hitAt(first), unheld, usual))(first);
}

function reportTaken(): void {
  if (row > reportedRow) queue({ is: "taken", count: row - reportedRow, late });
  [reportedRow, late] = [row, []];
}

function begin([batch, data]: readonly [Batch, ArrayBuffer]): void {
  reportTaken();
  fillRows(batch, data);
  row = reportedRow = 0;
  const news = batch.news && unpack(batch.news);
  for (const note of news?.notes ?? []) catalogue.absorb(note);
  for (const probe of news?.probes ?? []) {
    const { number, description } = probe;
    probes[number] = probe;
    catalogue.probes[number] = description;
    catalogue.layouts[number] = layoutOf(description.collection.fields);
    handlers[number] = handlerFor(probe);
  }
}

/** For one batch at most, so that the host soon learns that there is room for another. */
function callSome(): void {
  if (row === rows.count && waiting.length > 0) begin(waiting.shift()!);
  const [{ count, probe }, cells, { shouldYield }] = [rows, limits, LIMIT];
  isCalling = true;
  try {
    for (; row < count && cells[shouldYield] === 0; row++) handlers[probe[row]!]!(row);
  } catch (error) {
    fail(error, stacks.get(probes[probe[row]!]!.id!));
  }
  isCalling = false;
  isScheduled = row < count || waiting.length > 0;
  if (isScheduled) takeTurnLater(callSome);
}

export function takeBatch(batch: Batch, data: ArrayBuffer): void {
  waiting.push([batch, data]);
  if (!isScheduled) callSome();
}

export function dropHits(): void {
  waiting.length = 0;
  rows.count = row;
}

onRemoval.push((id) => probes.forEach((probe) => probe.id === id && (handlers[probe.number] = handlerFor(probe))));
beforeFlush.push(reportTaken);
beforeEnd.push(() => {
  // The hit whose callback failed was not lost.
  if (isCalling) row++;
  reportTaken();
});
