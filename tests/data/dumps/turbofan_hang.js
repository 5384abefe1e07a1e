// TurboFan jobs wait for a GC on every pool thread, while main exits or drains the pool.
// usage: node --allow-natives-syntax --expose-gc --initial-old-space-size=16 \
//          --concurrent-recompilation-delay=200 turbofan_hang.js exit|drain
// The flags only make the race easy to lose: they fix the heap's limit, and start the jobs late.
function make(id) {
  // TurboFan folds these constant concatenations, so its job allocates on the heap.
  let body = 'let s;\n';
  for (let k = 0; k < 400; k++) body += `s = A + "${id}-${k}-bbbbbbbbbbbbbbbbbb"; o.y = s + A;\n`;
  return new Function(`const A = "aaaaaaaaaaaaaaaaaaaaaaaa${id}"; return (o) => { ${body} return s; }`)();
}
const hot = [0, 1, 2, 3].map(make), o = {y: ''};
for (const f of hot) { %PrepareFunctionForOptimization(f); f(o); f(o); }
for (const f of hot) { %OptimizeFunctionOnNextCall(f, 'concurrent'); f(o); }
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20); // The pool takes the jobs.

// A parallel scavenge leaves a user-blocking task queued, which is all that Node 24 and 26 drain.
globalThis.young = Array.from({length: 50000}, () => ({}));
gc({type: 'minor'});

globalThis.ballast = new ArrayBuffer(60 * 1024 * 1024); // Puts the heap over its limit.
if (process.argv[2] === 'exit') process.exit(0);
process.exitCode = 0;
