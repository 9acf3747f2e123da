// The numbers of the fields that are used, from protos/perfetto/trace/perfetto_trace.proto.

export const TRACE = { packet: 1 };
// prettier-ignore
export const PACKET = {
  timestamp: 8, sequenceId: 10, trackEvent: 11, internedData: 12, sequenceFlags: 13, trackDescriptor: 60,
};
export const SEQUENCE_FLAGS = { stateCleared: 1, needsState: 2 };
export const TRACK = { uuid: 1, name: 2, process: 3, thread: 4, parentUuid: 5, counter: 8 };
export const PROCESS = { pid: 1, name: 6 };
export const THREAD = { pid: 1, tid: 2, name: 5 };
// prettier-ignore
export const EVENT = {
  annotations: 4, type: 9, nameIid: 10, trackUuid: 11, counterValue: 30, sourceLocationIid: 34, doubleCounterValue: 44,
};
export const EVENT_TYPE = { begin: 1, end: 2, instant: 3, counter: 4 };
// prettier-ignore
export const ANNOTATION = {
  nameIid: 1, bool: 2, uint: 3, int: 4, double: 5, string: 6, pointer: 7, dictEntries: 11, arrayValues: 12,
};
export const INTERNED = { eventNames: 2, annotationNames: 3, sourceLocations: 4 };
/** An interned name has the first two. */
export const ENTRY = { iid: 1, name: 2, file: 2, function: 3, line: 4 };
