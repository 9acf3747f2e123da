import koffi from "koffi";
import { BUILT_FILES } from "./built-files.js";

/** native/host: the two things that the host cannot do well in JavaScript. */
export const hostLibrary = koffi.load(BUILT_FILES.hostLibrary);
