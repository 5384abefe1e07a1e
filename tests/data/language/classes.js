// Classes, accessors and attributes.
function attempt(f) { try { print(f()); } catch (e) { print(e.name); } }
function message(f) { try { f(); print("nothing"); } catch (e) { print(e.message); } }
class A {
  count = 1;
  static made = 0;
  static { this.ready = A.made + 1; }
  constructor(x) { this.x = x; A.made++; this.kind = new.target.name; }
  get double() { return this.x * 2; }
  set double(v) { this.x = v / 2; }
  plus(n) { return this.x + n; }
  static make(x) { return new this(x); }
  ["com" + "puted"]() { return 7; }
}
class B extends A {
  extra = () => this.count + super.plus(0);
  count = 5;
  constructor(x, y) { const early = () => super(x); early(); this.y = y; }
  plus(n) { return super.plus(n) + this.y; }
  get double() { return super.double + 1; }
  set both(v) { super.double = v; super.fresh = v; }
  static make(x) { return super.make(x + 1); }
}
class C extends B {}
attempt(() => { const c = new C(1, 2); c.both = 8; return [c.x, c.double, c.plus(1), c.extra(), c.kind, Object.keys(c), c.computed()]; });
attempt(() => [C.make(1).x, A.made, A.ready, C.name, C.length, B.length, A.prototype.computed.name, typeof A, C.make(1) instanceof A]);
attempt(() => { const keys = []; for (const k in new A(1)) keys.push(k); return keys; });
attempt(() => Object.getOwnPropertyNames(B.prototype));
attempt(() => Object.getOwnPropertyDescriptor(A.prototype, "double").set.name);
attempt(() => { const K = class {}, L = class Inner { static own = Inner.name; }; return [K.name, L.name, L.own, typeof Inner, String(K)]; });
attempt(() => { new D(); class D {} });
attempt(() => { class D extends D {} });
attempt(() => { class D { f() { D = 1; } } new D().f(); });
attempt(() => new (class extends A { constructor() { return {z: 1}; } })().z);
attempt(() => new (class extends A { constructor() { try { return 1; } catch (e) { super(); } } })());
attempt(() => new (class extends null {})());
attempt(() => new A.prototype.plus());
attempt(() => { A.prototype = 1; return typeof A.prototype; });
attempt(() => { function F() { return new.target; } return [F(), new F() === F]; });
attempt(() => { function Old(v) { this.v = v; } class New extends Old { w = this.v + 1; } return new New(2).w; });
attempt(() => { class Oops extends TypeError { name = "Oops"; } const e = new Oops("m"); return [e, e instanceof Oops, e instanceof Error]; });
attempt(() => { class List extends Array { last() { return this[this.length - 1]; } } const l = new List(1, 2, 3); return [l.map((v) => v * 2).last(), l.filter((v) => v < 3) instanceof List, Array.isArray(l)]; });
attempt(() => { const Bound = A.bind(null, 3); return [new Bound().x, new Bound().kind, new A() instanceof Bound]; });
attempt(() => { const base = {f() { return this.n; }}, o = {__proto__: base, n: 1, f() { return (() => super.f())() + 1; }}; return o.f(); });
message(() => A(1));
message(() => new (class extends A { constructor() { this.x = 1; } })());
message(() => new (class extends A { constructor() {} })());
message(() => new (class extends A { constructor() { super(); super(); } })());
message(() => class extends 1 {});
console.log(new A(1), B, {get a() { return 1; }, set b(v) {}, get c() {}, set c(v) {}});
attempt(() => { let log = ""; const o = {get a() { log += "g"; return 1; }, set a(v) { log += "s" + v; }, b: 2}; o.a++; o["a"] += 2; return [log, o.a = 9, Object.keys(o)]; });
attempt(() => { const o = {get a() { return 1; }, a: 2, get 0() { return 3; }}; return [o.a, o[0], Object.values(o)]; });
attempt(() => { const p = {set x(v) { this.seen = v; }}, o = Object.create(p); o.x = 1; return [o.x, o.seen, o.hasOwnProperty("x")]; });
attempt(() => { function P() { this.x = 1; } const before = new P(); new P(); Object.defineProperty(P.prototype, "x", {value: 5}); return [before.x, new P().x]; });
attempt(() => { const o = Object.defineProperty({}, "x", {value: 1}); o.x = 2; return [o.x, delete o.x, Object.keys(o).length, Object.entries(Object.getOwnPropertyDescriptor(o, "x"))]; });
attempt(() => { const o = {x: 1, y: 2}; Object.defineProperty(o, "x", {writable: false}); Object.defineProperty(o, "x", {value: 3, writable: true}); return [o.x, {x: 1, y: 2}.x, Object.keys(o)]; });
attempt(() => { const o = {x: 1}; o.__defineGetter__("x", () => 2); const was = o.x; Object.defineProperty(o, "x", {value: 3}); o.x = 4; return [was, o.x, o.__lookupGetter__("x")]; });
attempt(() => { const o = Object.create(null, {a: {value: 1, enumerable: true}, b: {get() { return this.a; }}}); return [Object.keys(o), o.b]; });
attempt(() => { const a = Object.freeze([1, 2]); a[0] = 5; a[2] = 1; a.length = 0; return [a, a.map((v) => v + 1), Object.isFrozen(a), Object.isSealed(a), Object.isExtensible(a)]; });
attempt(() => Object.freeze([1]).push(2));
attempt(() => Object.seal([1]).pop());
attempt(() => Object.defineProperty([1], "length", {writable: false}).shift());
attempt(() => { const o = Object.seal({x: 1}); o.x = 2; o.y = 3; return [o.x, o.y, delete o.x, Object.isFrozen(o), Object.isSealed(o)]; });
attempt(() => { const a = [1, 2, 3]; Object.defineProperty(a, 1, {configurable: false}); a.length = 0; return a; });
attempt(() => { const a = [1, 2]; a.__defineGetter__(3, () => 9); return [a.length, a.indexOf(9), a.pop(), a.length]; });
attempt(() => { let seen; Object.defineProperty(Array.prototype, 1, {set(v) { seen = v; }, configurable: true}); const a = [0]; a.push(4); const own = a.hasOwnProperty(1); Array.prototype.length = 0; return [seen, own]; });
attempt(() => { Object.defineProperty(String.prototype, "first", {get() { "use strict"; return this[0]; }}); return "abc".first; });
attempt(() => +{get valueOf() { return () => 4; }});
message(() => { "use strict"; Object.freeze({x: 1}).x = 2; });
message(() => { "use strict"; ({get x() {}}).x = 2; });
message(() => { "use strict"; Object.preventExtensions({}).x = 2; });
message(() => { "use strict"; "s".x = 2; });
message(() => Object.defineProperty(Object.freeze({x: 1}), "x", {value: 2}));
message(() => Object.defineProperty({}, "x", {value: 2, get() {}}));
message(() => Object.defineProperty({}, "x", {get: 1}));
var declared = 1;
let lexical = 1;
attempt(() => { loose = 1; return [delete loose, typeof loose, delete declared, delete lexical, delete missing, delete 1, delete NaN, (loose = 2)]; });
attempt(() => { loose = 1; delete globalThis.loose; return loose; });
attempt(() => { let n = 0; loose = 1; globalThis.__defineGetter__("loose", () => ++n); loose = 9; const two = loose + loose; delete loose; loose = 5; return [two, loose]; });
attempt(() => { Object.defineProperty(globalThis, "fixed", {value: 1}); fixed = 2; return [fixed, delete fixed]; });
attempt(() => { "use strict"; fixed = 2; });
attempt(() => { (function () { this.__defineGetter__("viaThis", () => 3); })(); return viaThis; });
