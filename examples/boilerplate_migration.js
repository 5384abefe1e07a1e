// The compiler copies the literal's boilerplate into the code. Main deprecates the boilerplate's
// map, and the next evaluation migrates it, under boilerplate_migration_access.
// Without boilerplate-guard, the compiler can read it half migrated.
// Without dependency-check, code that has folded `enabled` to true can be installed.
var enabled = true;
function make() { return enabled && { size: 1 }; }

%PrepareFunctionForOptimization(make);
const first = make();
make();
%OptimizeMaglevOnNextCall(make, "concurrent");
make();

first.size = 0.5;
make();
enabled = false;
print(typeof make());
