// Parameters, `arguments`, spread, patterns, optional chains and array-like objects.
function attempt(f) { try { print(f()); } catch (e) { print(e.name); } }
function mapped(a, b) { a = 5; arguments[1] = 6; return [arguments[0], b, arguments.length, ...arguments]; }
function unmapped(a) { "use strict"; a = 5; return arguments[0]; }
attempt(() => [mapped(1, 2, 3), mapped(), mapped(1), unmapped(1)].join("|"));
attempt(() => (function (a) { delete arguments[0]; arguments[0] = 2; return a; })(1));
attempt(() => (function (a = 0) { a = 2; return arguments[0]; })(1));
attempt(() => (function f() { return [(() => arguments[0])(9), arguments.callee === f, String(arguments), Object.keys(arguments)]; })(1));
attempt(() => (function () { "use strict"; return arguments.callee; })());
attempt(() => [(function () { var arguments; return arguments.length; })(1), (function (arguments) { return arguments; })(2), (function () { function arguments() {} return typeof arguments; })(), (function () { let arguments = 3; return arguments; })()]);
attempt(() => (function () { return Math.max.apply(null, arguments) + Array.prototype.slice.call(arguments, 1).join(); })(1, 3, 2));
attempt(() => ((a, b = a + 1, {c = b * 2, ...more} = {d: 1}, ...rest) => [a, b, c, more.d, rest.length])(1));
attempt(() => [((a, b = 1, c) => 0).length, ((...a) => 0).length, (({a}, [b]) => 0).length, ((a = null) => a)(undefined), ((f = () => {}) => f.name)()]);
attempt(() => ((a = b, b) => a)());
attempt(() => { const x = "outer"; return (function (f = () => x) { var x = "inner"; return f() + x; })(); });
attempt(() => (function (a, f = () => a) { var a; const was = a; a = 2; return [was, a, f()]; })(1));
attempt(() => [[..."ab", , ...[1, , 2], 3].length, [...[, 1]].hasOwnProperty(0), Math.max(...[1, 5], 2), new Array(...[1, 2]), {n: 1, f(a) { return this.n + a; }}.f(...[2])]);
attempt(() => [...1]);
attempt(() => Object.entries({a: 1, ...{b: 2, get a() { return 3; }}, ...null, ..."x", b: 4}));
attempt(() => { let [a, , b = 3, [c], ...d] = [1, 2, undefined, "xy", 5, 6]; [a, b] = [b, a]; return [a, b, c, d]; });
attempt(() => { const o = {}, k = "q"; let v; const r = ({p: o.p, [k]: o[k] = 2, 0: v, ...o.rest} = {p: 1, 0: 7, z: 3}); return [o.p, o.q, v, Object.keys(o.rest), r.z]; });
attempt(() => { let log = ""; const t = (s, v) => (log += s, v); ({[t("k", "a")]: t("o", {})[t("p", "x")] = t("d", 1)} = t("s", {get a() { log += "g"; }})); return log; });
attempt(() => { const {} = null; });
attempt(() => { const {a} = undefined; });
attempt(() => { const [a] = {}; });
attempt(() => { let [a = b, b] = []; });
attempt(() => { const [a] = [1]; [a] = [2]; });
attempt(() => { const fs = []; for (const [k, {v}] of Object.entries({a: {v: 1}, b: {v: 2}})) fs.push(() => k + v); var x, y; for ([x, y = 3] of [[1]]); return [fs.map((f) => f()), x, y]; });
attempt(() => { try { throw {code: 4}; } catch ({code, other = code + 1}) { return other; } });
var {top, level = 2} = {top: 1};
const [first, ...others] = [top, level, 3];
attempt(() => [first, others]);
attempt(() => { let n = 0; const o = {a: {f() { return this.v; }, v: 1}, z: null}; return [o.z?.a.b[n++](n++), o?.a?.f(), o.a.f?.(), o.a.g?.(n++), o.a?.["v"], n, delete o.z?.x, delete o?.a, o.a, (0)?.x]; });
attempt(() => (null?.a).b);
attempt(() => ({})?.a.b);
const like = () => ({0: "b", 2: "a", 3: "c", length: 4}), P = Array.prototype;
for (const [name, ...rest] of [["push", 1, 2], ["pop"], ["shift"], ["unshift", 1], ["splice", 1, 2, "x"], ["splice", 0, 0, "x", "y"], ["reverse"], ["sort"], ["fill", 0, 1, 3], ["slice", -3], ["concat", [1]], ["join", "-"], ["indexOf", "a"], ["lastIndexOf", "b", -2], ["includes"], ["map", (v, i) => v + i], ["filter", (v) => v > "a"], ["find", (v) => !v], ["findIndex", (v) => !v], ["some", (v) => !v], ["every", (v) => v], ["reduce", (a, b) => a + b], ["reduceRight", (a, b) => a + b, ">"], ["toString"]]) {
  attempt(() => { const o = like(); return [name, P[name].apply(o, rest), Object.entries(o).join(" ")].join(" | "); });
}
attempt(() => [P.map.call("ab", (c) => c + c), P.pop.call({}), P.push.call({length: "1"}, 0), P.join.call({length: -1}), P.length, new Array(2).fill(0.5)]);
attempt(() => P.forEach.call(null, () => {}));
