// The compiler copies the literal's boilerplate into the code. Main deprecates the boilerplate's
// map, and the next evaluation migrates it, under boilerplate_migration_access.
// Without boilerplate-guard, the compiler can read it half migrated.
// Without dependency-check, code that has folded the old `unit` can be installed.
var unit = 1;
function make() { return { size: 1, unit: unit }; }

%PrepareFunctionForOptimization(make);
const first = make();
make();
%OptimizeMaglevOnNextCall(make, "concurrent");
make();

first.size = 0.5;
unit = 1000;
const next = make();
print(next.size * next.unit);
