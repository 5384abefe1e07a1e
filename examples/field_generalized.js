// The compiler reads that `level` always holds a small integer. Main stores a boolean there,
// which rewrites two maps in place, one after the other, under map_updater_access.
// Without map-updater-guard, the compiler can read them half rewritten.
// Without dependency-check, code that takes the boolean for an integer can be installed.
const lamp = { level: 1, watts: 40 };
function isDim(o) { return o.level === 1; }

%PrepareFunctionForOptimization(isDim);
isDim(lamp);
%OptimizeMaglevOnNextCall(isDim, "concurrent");
print(isDim(lamp));

lamp.level = true;
print(isDim(lamp));
