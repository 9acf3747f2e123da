import { refused, usage } from "../../model/error.js";

export const errors = {
  noAllocator: () =>
    refused(
      "the program and its libraries have no `malloc` that can be found",
      "a static program needs its symbols: build it without -s, or give its debug file with --debug-dir",
      "Go's own heap is not seen; use its pprof",
    ),
  comparedWithOther: () => usage("only one of the two traces was made by `heap`, so they cannot be compared"),
};
