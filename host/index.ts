// The library. What is exported here is promised to keep working.

export { TracepinError, type ErrorKind } from "./model/error.js";
export { openTrace, type Trace, type SnapshotSelection } from "./analysis/trace.js";
export type { LaunchOptions, TraceOptions } from "./target/options.js";
export { attach, launch } from "./start.js";
export type { LaunchedSession, Session } from "./target/session.js";
export type { SiteInfo, TraceInfo, TracepointInfo } from "./trace/info.js";
export type { StopReason } from "./trace/notes.js";
export type { Snapshot, SnapshotValue, StackEntry } from "./values/snapshot.js";
