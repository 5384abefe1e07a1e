// The compiler inlines a method that it finds on a prototype. Main swaps that prototype's own
// prototype while the job runs. Without dependency-check, the old method can still be called.
const square = { sides() { return 4; } };
const triangle = { sides() { return 3; } };
const kind = Object.create(square);
const shape = Object.create(kind);
function sides(o) { return o.sides(); }

%PrepareFunctionForOptimization(sides);
sides(shape);
%OptimizeMaglevOnNextCall(sides, "concurrent");
print(sides(shape));

Object.setPrototypeOf(kind, triangle);
print(sides(shape));
