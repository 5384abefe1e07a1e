// process.exit() while a Sparkplug job waits for a GC, even with --no-concurrent-recompilation.
// usage: node --initial-old-space-size=32 sparkplug_hang.js
const make = (id) => new Function('o', `let s = ${id}; ${'s += o.x;'.repeat(3000)} return s;`);
const warm = Array.from({length: 40}, (_, id) => make(id));
for (let turn = 0; turn < 13; turn++) for (const f of warm) f({x: 1});
globalThis.ballast = new ArrayBuffer(60 * 1024 * 1024); // Puts the heap over its limit.
process.exit(0);
