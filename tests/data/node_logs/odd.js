// Deoptimises functions with awkward names, in main and then in a Worker. Needs --expose-gc.
const { Worker, isMainThread, workerData } = require("worker_threads");

const readers = {
  "a (b) <c>]"(point) { return point.x; },
  计算(point) { return point.x + 1; },
};
let kept = [];
for (const point of [{ x: 1 }, { a: 1, x: 2 }, { b: 1, x: 2.5 }, { c: 1, x: "s" }, { d: 1, x: true }]) {
  for (let i = 0; i < 50000; i++) kept.push([readers["a (b) <c>]"](point), readers.计算(point)]);
  kept = [];
  if (isMainThread) require("fs").writeSync(1, "no end of line... ");
  gc();
}

// Main sleeps meanwhile, so that the two never print at once.
const done = workerData ?? new Int32Array(new SharedArrayBuffer(4));
if (isMainThread) {
  new Worker(__filename, { workerData: done }).unref();
  Atomics.wait(done, 0, 0);
} else {
  Atomics.store(done, 0, 1);
  Atomics.notify(done, 0);
  Atomics.wait(done, 0, 1);
}
