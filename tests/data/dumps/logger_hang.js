// A GC starts while the CPU profiler lists the compiled code, under the logger's mutex.
// usage: node --allow-natives-syntax --expose-gc logger_hang.js
const {Session} = require('inspector'), vm = require('vm');
const session = new Session();
session.connect();
session.post('Profiler.enable');
// To place an inlined function, the profiler allocates the table of its script's line ends.
globalThis.kept = Array.from({length: 60}, (_, id) => {
  const outer = vm.runInThisContext(`(f, x) => f(x) + ${id}`);
  const inner = vm.runInThisContext(`(x) => x * ${id + 2}` + '\n'.repeat(300000));
  for (const f of [outer, inner]) %PrepareFunctionForOptimization(f);
  outer(inner, 1);
  outer(inner, 2);
  %OptimizeFunctionOnNextCall(outer);
  outer(inner, 3);
  return [outer, inner];
});
gc();
session.post('Profiler.start');
