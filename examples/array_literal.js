// An array changes kind while the compiler reads its literal. No lock covers that change to the
// boilerplate, so it is the commit that has to notice.
// Without dependency-check, code that has folded the old `scale` can be installed.
var scale = 1;
function make() { return [1, 2, scale]; }

%PrepareFunctionForOptimization(make);
const first = make();
%OptimizeMaglevOnNextCall(make, "concurrent");
make();

first[0] = 0.5;
scale = 1000;
print(make()[2]);
