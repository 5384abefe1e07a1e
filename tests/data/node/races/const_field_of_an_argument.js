// The job read a const field of an object that it does not know, and the field becomes mutable.
function Point(x, y) { this.x = x; this.y = y; }
for (let i = 0; i < 8; i++) new Point(i, i);
var p = new Point(1, 2);
function f(o) { return o.x + o.y; }
%PrepareFunctionForOptimization(f);
for (let i = 0; i < 3; i++) f(p);
%DisableOptimizationFinalization();
%OptimizeFunctionOnNextCall(f, "concurrent");
console.log(f(p));
%WaitForBackgroundOptimization();
p.x=5;
%FinalizeOptimization();
console.log("installed", %ActiveTierIsTurbofan(f));
console.log(f(p));
