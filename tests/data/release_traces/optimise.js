function f(o) { return o.x; }
%PrepareFunctionForOptimization(f);
f({x: 1});
%OptimizeFunctionOnNextCall(f);
print(f({x: 2}));
