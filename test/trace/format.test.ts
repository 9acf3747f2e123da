// The released format, whatever becomes of the names in the code.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { inflateSync } from "node:zlib";
import { unpack } from "msgpackr";
import { expect, test } from "vitest";
import { linkedType } from "../../host/model/type.js";
import { Program } from "../../host/symbols/program.js";
import { CHUNK_HEADER_SIZE, parseChunkHeader, PREAMBLE_SIZE } from "../../host/trace/chunk.js";
import { decodeNote, encodeNote } from "../../host/trace/schema.js";
import { compile } from "../support/compile.js";
import { newTracePath, record, tracepin } from "../support/tracepin.js";

const SAMPLES = join(import.meta.dirname, "samples/format-3");
const NAMES = readdirSync(SAMPLES).flatMap((file) => /^(.*)\.trace$/.exec(file)?.[1] ?? []);

function notesIn(path: string): Buffer[] {
  const notes = [];
  for (let rest = readFileSync(path).subarray(PREAMBLE_SIZE); rest.length > 0;) {
    const { kind, length } = parseChunkHeader(rest)!;
    if (kind === "NOTE") notes.push(rest.subarray(CHUNK_HEADER_SIZE, CHUNK_HEADER_SIZE + length));
    rest = rest.subarray(CHUNK_HEADER_SIZE + length);
  }
  return notes;
}

const nodesOf = (note: Buffer) => unpack(inflateSync(note));

/** A note by the file's own names, read without the schema. */
function rawNote(note: Buffer) {
  const nodes = nodesOf(note);
  const values = nodes.map(() => ({}));
  nodes.forEach(({ object, list, map, lazy }, index) => {
    for (const [name, slot] of Object.entries(object ?? list ?? map ?? { lazy: lazy === null ? null : [lazy] })) {
      // A container's `contents` become its `printer`. That the two mean the same is tested by the copy's values.
      if (name === "contents" || name === "printer") continue;
      if (!Array.isArray(slot)) values[index][name] = slot;
      // Where a variable served as a value, the release wrote its name and home too. No reader uses them.
      else values[index][name] = name === "value" ? withoutName(values[slot[0]]) : values[slot[0]];
    }
  });
  return values.at(-1);
}

const withoutName = (value) => ("place" in value ? { ...value, name: undefined, home: undefined } : value);

test.each(NAMES)("the sample %s is printed as its release printed it", (name) => {
  const [trace, json, text] = ["trace", "jsonl", "txt"].map((ending) => join(SAMPLES, `${name}.${ending}`));
  const dump = tracepin(["dump", "--json", trace]);
  // `task` came after that release.
  expect({ ...dump, stdout: dump.stdout.replaceAll(/"task":\w+,/g, "") }).toEqual({
    status: 0,
    stdout: readFileSync(json, "utf8"),
    stderr: "",
  });
  expect(tracepin(["info", trace]).stdout + tracepin(["report", trace]).stdout).toBe(readFileSync(text, "utf8"));
});

test.each(NAMES)("the notes of the sample %s are written again as its release wrote them", (name) => {
  for (const note of notesIn(join(SAMPLES, `${name}.trace`)))
    expect(rawNote(encodeNote(decodeNote(note)))).toEqual(rawNote(note));
});

test.each(NAMES)("a copy of the sample %s in the present format has the same values", (name) => {
  const [trace, copy] = [join(SAMPLES, `${name}.trace`), newTracePath()];
  expect(tracepin(["export", "--format", "tpin", "-o", copy, trace]).status).toBe(0);
  expect(tracepin(["dump", "--json", copy])).toEqual(tracepin(["dump", "--json", trace]));
});

test("a fresh trace has the names of the format", () => {
  const tracepoint = "price_order%return collect $retval, $entry(*order), $stack, ++$calls, takings";
  const { file } = record(tracepoint, [compile("../../examples/shop.c"), "1"]);
  const names = notesIn(file).flatMap((note) => nodesOf(note).flatMap(({ object = {} }) => Object.keys(object)));
  expect([...new Set(names)].sort()).toEqual(
    `address atCall bias buildId call collected collection command directory duration elements entry enumerators
    fields file files first format frameAddress frames function given globals host image index isCompiled kind landmarks language
    left length limit limits line locals lost md5 members method misses module name note occurrence offset op operand
    operator others parameters part path pc pid place position positions probes reason register right role scope
    signed size skipped space stackDepth started steps stop stringSize target term time tracepoint tracepoints type
    types undecided update value variables why word`.split(/\s+/),
  );
});

test("detached types can be serialised, and keep the links that were followed", () => {
  const program = Program.ofFile(compile("values/conditions.c", "gcc -O2 -g -lm"));
  const order = () => program.resolve({ kind: "function", name: "main" })[0].scope().type("struct order");
  const target = (struct, name: string) => linkedType(struct.members.find((it) => it.name === name).type.target);
  const before = order();
  target(before, "next");

  program.modules[0].types().detach();
  const [first, second] = deserialize(serialize([before, { type: before }]));
  expect(second.type).toBe(first);
  expect(target(first, "next")).toBe(first);
  expect(target(first, "name").name).toBe("<type not in the trace>");
  expect(target(order(), "name").name).toBe("const char");
  program.close();
});
