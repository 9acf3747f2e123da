import koffi from "koffi";
import { BUILT_FILES } from "./built-files.js";

/** native/host: what the host cannot do, or cannot do fast, in JavaScript. */
export const hostLibrary = koffi.load(BUILT_FILES.hostLibrary);
