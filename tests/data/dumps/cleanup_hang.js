// A registry has objects to report just when Node stops running JavaScript.
// usage: node --expose-gc cleanup_hang.js
let held = [[], [], []];
globalThis.registry = new FinalizationRegistry(Boolean);
held.forEach((object, index) => registry.register(object, index));
process.once('exit', () => {
  held = null;
  gc();
});
