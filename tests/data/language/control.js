// Loops, labels, switch and exceptions.
function attempt(f) { try { print(f()); } catch (e) { print("caught", e); } }
outer: for (let i = 0; i < 4; i++) { for (let j = 0; j < 4; j++) { if (j > i) continue outer; if (i == 2) break outer; print(i, j); } }
a: b: while (true) { block: { print("in"); break block; } break a; }
let n = 0;
do { if (n == 1) continue; print("do", n); } while (++n < 3)
function kind(v) { let s = ""; switch (v) { case 1: s += "one"; default: s += "default"; case "2": s += "two"; break; case NaN: s += "nan"; } return s; }
print(kind(1), kind(2), kind("2"), kind(NaN));
for (let i = 0; i < 3; i++) { switch (i) { case 1: continue; } print("after", i); }
switch (n) {}
attempt(() => { try { return 1; } finally { print("finally"); } });
attempt(() => { try { return 1; } finally { return 2; } });
attempt(() => { try { throw 1; } finally { print("on the way"); } });
attempt(() => { try { throw 1; } catch { throw 2; } finally { print("still"); } });
attempt(() => { for (;;) { try { try { break; } finally { print("a"); } } finally { print("b"); } } return "out"; });
attempt(() => { for (let i = 0; i < 2; i++) { try { throw i; } finally { continue; } } return "swallowed"; });
attempt(() => { let x = 1; try { return x; } finally { x = 2; } });
attempt(() => { try { throw 1; } finally { try { throw 2; } catch (e) { print(e); } } });
attempt(() => { try { try { return 1; } finally { throw 3; } } catch (e) { return e; } });
attempt(() => { try { return 1; } catch (e) { return "wrong"; } finally { null.x; } });
attempt(() => undefined.x);
attempt(() => { let u = null; u.x = 1; });
attempt(() => { const o = {}; o.nothing(); });
attempt(() => { const arrow = () => 1; new arrow(); });
attempt(() => { throw new RangeError("far"); });
attempt(() => { throw Error(); });
attempt(() => { try { null[0]; } catch (e) { return [e instanceof TypeError, e instanceof Error, e.constructor === TypeError, Object.keys(e).length]; } });
attempt(() => { function f() { f(); } try { f(); } catch (e) { return e instanceof RangeError && e.message; } });
attempt(() => { const o = {valueOf() { return o + 1; }}; try { o + 1; } catch (e) { return e.name; } });
attempt(() => { function sum(n) { return n && n + sum(n - 1); } return sum(5000); });
for (const v of [1, , "x"]) print(v);
for (const c of "a\u{1F600}") print(c.length);
const proto = {inherited: 1, both: 1}, child = Object.create(proto);
child.both = 2; child[2] = 0; child.own = 3; child[1] = 0;
for (var key in child) { print(key); delete child.own; }
for (key in null) print("never");
const seen = [];
for (let k in [7, 8]) seen.push(() => k);
print(seen[0](), typeof seen[1]());
attempt(() => { for (const v of 5); });
let z = null; z ??= 4; z ||= 5; z &&= z + 2;
print(z, null ?? 0 ?? 1, void 1, (1, 2), n ? "y" : n > 1 ? "a" : "b");
