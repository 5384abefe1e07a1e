// The compiler folds `scale`, which has only ever held 3. Main changes it while the job runs.
// Without dependency-check, code that multiplies by 3 can be installed afterwards.
var scale = 3;
function scaled(n) { return n * scale; }

%PrepareFunctionForOptimization(scaled);
scaled(7);
%OptimizeMaglevOnNextCall(scaled, "concurrent");
print(scaled(7));

scale = 4;
print(scaled(7));
