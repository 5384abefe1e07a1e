// The job finds a method two prototypes up. That prototype is replaced before the commit.
function ask(o) { return o.answer(); }
const middle = { __proto__: { answer: function () { return 1; } } };
const leaf = {};
leaf.__proto__ = middle;

%PrepareFunctionForOptimization(ask);
assertEquals(1, ask(leaf));
assertEquals(1, ask(leaf));
%DisableOptimizationFinalization();
%OptimizeFunctionOnNextCall(ask, "concurrent");
assertEquals(1, ask(leaf));
%WaitForBackgroundOptimization();

leaf.__proto__.__proto__ = { answer: function () { return 2; } };
assertUnoptimized(ask);
%FinalizeOptimization();
assertUnoptimized(ask);
assertEquals(2, ask(leaf));
