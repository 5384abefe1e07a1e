// Numbers, strings and arrays.
function attempt(f) { try { print(f()); } catch (e) { print(e.name); } }
print(0x1F, 0b11, 0o17, 1_000, .5, 5., 1e3, 1E-7, 2 ** 10, 2 ** -1, (-8) ** (1 / 3), 0 ** -1, 1 ** NaN, 2 ** 3 ** 2);
console.log(-0 + -0, 0 * -3, -5 % 5, 5 % -3, -5.5 % 2, 1 % 0, 3 % Infinity, 0 / -1, (-0) ** -3, -(0), - -0);
print(+"", +" 12 ", +"1e3", +"0x1f", +"-0x1", +"1_0", +"inf", +"Infinity", +"١", +[], +[5], +{}, "3" * "4", "3" + 4);
print("a" < "b", "10" < "9", "10" < 9, "" == 0, null >= 0, undefined >= 0, "\u{1F600}" < "\uFFFF");
console.log(Math.round(-0.5), Math.round(2.5), Math.round(0.49999999999999994), Math.ceil(-0.2), Math.trunc(-4.7));
console.log(Math.min(0, -0), Math.max(-0, 0), Math.max(1, NaN), Math.min("2", 3), Math.sign(-0), Math.sqrt(-0), Math.abs(null));
print(Math.imul(0xffffffff, 5), Math.clz32(1), Math.fround(0.1), Math.fround(1e300), Math.floor(1e300), Math.pow(2, 0.5));
print((255).toString(16), (-5).toString(2), (1.005).toFixed(2), (2.5).toFixed(0), (-0.001).toFixed(1), (1e21).toFixed(2), (0).toFixed(9));
print(parseInt("12px"), parseInt("-0x1g"), parseInt("z", 36), parseInt(""), parseInt("9", 8), parseFloat(" 1.5e2x"), parseFloat(".e1"));
print(Number("5"), Number(), String(), String(null), Boolean("0"), isNaN("x"), isFinite("1"), Number.isNaN("x"), Number.isInteger(2.0), Number.isInteger(Infinity));
print("a\tb\x41\u0042\u{43}\'\q\0".length, 'line\
joined', `sum ${1 + 1}${"!"} \${x} \``, "é😀".length, "é😀", "%GetOptimizationStatus(f)");
const s = "Hello, world";
print(s[0], s[99], s.charAt(-1), s.charCodeAt(1), s.indexOf("o", 5), s.slice(-5), s.substring(5, 0), s.slice(3, 1));
print(s.split(", "), s.split("", 3), "".split("").length, s.includes("lo"), s.startsWith("ello", 1), s.endsWith("Hello", 5));
print("ab".repeat(2), "5".padStart(4, "01"), "5".padEnd(2) + "|", " x ".trim(), s.toUpperCase(), s.concat(1, 2), String.fromCharCode(65, 65602));
attempt(() => "a".repeat(-1));
attempt(() => { let t = "x"; for (;;) t += t; });
const a = [3, 1, 2];
print(a.push(10, 4), a.pop(), a.shift(), a.unshift(0, 0), a, a.slice(1, -1), a.concat([5, , 6], 7), a.indexOf(2), [NaN].includes(NaN), [NaN].indexOf(NaN));
print(a.splice(1, 2, "x"), a.join("-"), a.reverse(), a.slice().sort(), [3, undefined, , 20, 1].sort((x, y) => x - y).length);
print(new Array(3).fill(7, 1), Array(1, 2), new Array("3"), Array.isArray(a), [].pop(), [, 1].shift());
print([1, , 3].map((v, i) => v * i), [1, 2, 3].filter((v) => v & 1), [1, 2, 3].reduce((x, y) => x + y), [1].reduce((x, y) => x + y, "s"));
print([1, 2].some((v) => v > 1), [1, 2].every((v) => v > 1), [1, 2].find((v) => v > 1), [1, 2].findIndex((v) => v > 5));
[5, , 6].forEach((v, i, all) => print(v, i, all.length));
attempt(() => [].reduce((x) => x));
const cycle = [1]; cycle.push(cycle);
print(cycle.join());
function Mod(n) { return n; }
print(7 %Mod(4), 7%Number("4"), /* %Nothing( */ 9 % (5));
