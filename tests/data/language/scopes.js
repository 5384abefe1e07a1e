// Closures, the temporal dead zone, hoisting and `this`.
function attempt(f) { try { print(f()); } catch (e) { print(e.name, e.message); } }
const fns = [];
for (let i = 0; i < 3; i++) { let j = i * 2; fns.push(() => i + j++); }
print(fns[0](), fns[1](), fns[1](), fns[2]());
for (var n = 0, vs = []; n < 2; n++) vs.push(() => n);
print(vs[0](), vs[1]());
for (let i = 0, first = () => i; i < 1; i++) { i += 5; print(first(), i); }
attempt(() => { x; let x = 1; });
attempt(() => { x = 1; let x; });
attempt(() => { const early = () => y; early(); let y; });
attempt(() => { let z = z + 1; });
attempt(() => typeof later);
attempt(() => { later = 1; });
attempt(() => { const c = 1; c = 2; });
attempt(() => { const c = 1; c++; });
attempt(() => { fns = 1; });
attempt(() => { for (const i = 0; i < 1; i++); });
attempt(() => { for (let q of [q]); });
attempt(() => { switch (1) { case 0: let s = 1; case 1: return s; } });
attempt(() => { for (let i = 0; i < 2; i++) { let u; if (i) return u; u = 5; } });
attempt(() => missing);
attempt(() => typeof missing);
attempt(() => { implicit = 4; return implicit + globalThis.implicit; });
attempt(() => { "use strict"; undeclared = 4; });
let later = 1;
attempt(function self() { self = 1; return typeof self; });
attempt(function self() { "use strict"; self = 1; });
attempt(function self() { var self = 2; return self; });
attempt(() => { const before = typeof inner; { function inner() {} } return before + typeof inner; });
attempt(() => { "use strict"; { function inner() {} } return typeof inner; });
attempt(() => { let inner = 1; { function inner() {} } return inner; });
attempt(() => (function (a) { var a; function b() {} var b; return a + typeof b; })(3));
attempt(() => (function (a) { function a() {} return typeof a; })(3));
attempt(() => { try { throw 1; } catch (e) { var e = 2; } return e; });
function depth(a) { return (b) => { let c = 1; return function () { { let d = () => c; return a++ + b + d(); } }; }; }
const deep = depth(10)(20);
print(deep(), deep());
const holder = {v: 1, m() { return () => () => this.v; }};
print(holder.m()()(), (holder.m)()()(), (0, holder.m)()()());
print((function () { return this === globalThis; })(), (function () { "use strict"; return this; })());
(function () { this.leaked = 7; })();
print(leaked, this.n, this.later, "n" in this);
attempt(() => { let a = 1; return a + (a = 5) + a++ + a + (a += a *= 2); });
attempt(() => { let i = 0; const a = [0, 0]; a[i] = i = 1; a[i++] += i; return a.join(); });
attempt(() => { let o = {k: 1}; const p = o; o.k = (o = {k: 2}).k + 1; return p.k + "," + o.k; });
attempt(() => { let f = (x) => "old" + x; return f(f = 1); });
const named = () => 1, table = {key: function () {}, ["com" + "puted"]: () => 1};
print(named.name, table.key.name, table.computed.name, attempt.length, named, attempt.name);
