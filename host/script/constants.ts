import { constants as fileConstants } from "node:fs";
import { constants } from "node:os";
import { FAULT_CODES } from "./faults.js";

const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND, O_NONBLOCK, O_DIRECTORY } = fileConstants;
// prettier-ignore
const OPEN_FLAGS = {
  O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND, O_NONBLOCK, O_DIRECTORY,
  // Node lacks these.
  O_ACCMODE: 3, O_CLOEXEC: 0o2000000, AT_FDCWD: -100,
};

/** Those that DTrace's library declares. */
export const CONSTANTS = new Map<string, number>(
  Object.entries({ NULL: 0, ...constants.errno, ...constants.signals, ...OPEN_FLAGS, ...FAULT_CODES }),
);
