// The job folds a global. It is made an accessor before the commit.
limit = 10;
function room() { return limit - 1; }

%PrepareFunctionForOptimization(room);
assertEquals(9, room());
%DisableOptimizationFinalization();
%OptimizeFunctionOnNextCall(room, "concurrent");
assertEquals(9, room());
%WaitForBackgroundOptimization();

Object.defineProperty(globalThis, "limit", { get: () => 20 });
%FinalizeOptimization();
assertUnoptimized(room);
assertEquals(19, room());
