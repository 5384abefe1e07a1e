// The job reads past the end of an array, and a prototype gets an element there.
var p=[1,2];function f(a){return a[5]}
%PrepareFunctionForOptimization(f);
for (let i = 0; i < 3; i++) f(p);
%DisableOptimizationFinalization();
%OptimizeFunctionOnNextCall(f, "concurrent");
console.log(f(p));
%WaitForBackgroundOptimization();
Array.prototype[5]=5;
%FinalizeOptimization();
console.log("installed", %ActiveTierIsTurbofan(f));
console.log(f(p));
