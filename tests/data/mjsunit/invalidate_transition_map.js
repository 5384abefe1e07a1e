// The job compiles a store that adds a Smi field. Its target map is deprecated before the commit.
function blank() {
  const o = {};
  o.a = 1;
  o.b = 2;
  return o;
}
function addC(o) { o.c = 3; }

%PrepareFunctionForOptimization(addC);
addC(blank());
addC(blank());
%DisableOptimizationFinalization();
%OptimizeFunctionOnNextCall(addC, "concurrent");
const last = blank();
addC(last);
%WaitForBackgroundOptimization();

last.c = 2.2;
assertUnoptimized(addC);
%FinalizeOptimization();
assertUnoptimized(addC);
