// The job takes a hole for undefined. A prototype gets an element before the commit.
const sparse = [1.25, , 4];
function twice(index) { return sparse[index] * 2; }

%PrepareFunctionForOptimization(twice);
assertEquals(8, twice(2));
%DisableOptimizationFinalization();
%OptimizeFunctionOnNextCall(twice, "concurrent");
assertEquals(8, twice(2));
%WaitForBackgroundOptimization();

Array.prototype[1] = 3;
%FinalizeOptimization();
assertUnoptimized(twice);
assertEquals(6, twice(1));
