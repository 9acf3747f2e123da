// For each line of input: compiled JavaScript, a worker, the thread pool and a child process.
import { Buffer } from "node:buffer";
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";
import { gunzip, gzip } from "node:zlib";

for await (const lap of createInterface({ input: stdin })) {
  const squares = Array.from({ length: 20_000 }, (_, i) => ({ lap, square: (i + 1) ** 2 }));
  const source = `require("node:worker_threads").parentPort.postMessage(${lap} * 6)`;
  const fromWorker = once(new Worker(source, { eval: true }), "message");
  await writeFile("squares.gz", await promisify(gzip)(Buffer.from(JSON.stringify(squares))));
  const text = await promisify(gunzip)(await readFile("squares.gz"));
  const sum = JSON.parse(text).reduce((total, { square }) => total + square, 0);
  const child = await promisify(execFile)("cksum", ["squares.gz"]);
  const digest = createHash("sha256").update(text).digest("hex");
  stdout.write(`squares ${sum}, ${digest}, ${await fromWorker}, ${child.stdout}lap ${lap} done\n`);
}
