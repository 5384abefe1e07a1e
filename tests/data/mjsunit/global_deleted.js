// The job folds a global, which is deleted before the commit. This is the older way to hold a job.
// Flags: --allow-natives-syntax --block-concurrent-recompilation
limit = 10;
function room() { return limit - 1; }

assertEquals(9, room());
%OptimizeFunctionOnNextCall(room, "concurrent");
assertEquals(9, room());

assertTrue(delete limit);
%UnblockConcurrentRecompilation();
assertUnoptimized(room);
assertThrows(room, ReferenceError);
