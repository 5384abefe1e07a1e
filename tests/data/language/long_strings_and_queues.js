// Strings long enough to be kept as trees, and arrays long enough to be kept as queues.
function digest(s) {
  let h = 0;
  for (let i = 0; i < s.length; i += 97) h = (h * 31 + s.charCodeAt(i) + s[i].length) | 0;
  return s.length + ":" + h + ":" + s.charAt(s.length - 1) + s.charAt(s.length);
}
function build(n) {
  let s = "";
  for (let i = 0; i < n; i++) s = i % 3 ? s + "abcdefghij".repeat(9) + i : `${i}<${s}>`;
  return s;
}
const a = build(400), b = build(400), flat = a.split("").join("");
function compare(x, y) { return [x === y, x == y, x < y, x <= y, x > y, x !== y].join(); }
function truth(x) { return [!x, typeof x, x ? 1 : 0, x + 1 === x + "1", -x, x * 2].join(); }
for (let i = 0; i < 50; i++) { compare("p", "q"); truth("p"); digest("short"); }
for (const other of [b, flat, a + "x", "x" + a, "", 5, null]) {
  console.log(compare(a, other), compare(other, a), Object.is(a, other));
}
console.log(truth(a), digest(a), digest(a + a), digest(a.concat(b, 1, null)));
console.log(digest(a.slice(5)), digest(a.slice(-9000, -3)), digest(a.substring(20000, 7)));
console.log(a.slice(9, 2), a.slice(8190, 8200), digest(flat.slice(1)), a.slice(0) === a);
console.log(a.indexOf("j398"), a.indexOf("j1>", 10), a.indexOf("?"), a.indexOf("", 1e9));
console.log(a.indexOf(a.slice(9000)), a.includes("j200"), a.includes("j1", a.length));
console.log(a.startsWith("399<"), a.startsWith(b), a.endsWith(">"), a.endsWith("x" + b));
console.log(a.startsWith("<", 3), a.endsWith("<", 4), a.endsWith("", 0), a.split(">").length);
console.log(digest(a.toUpperCase()), digest((" " + a).trim()), digest(a.repeat(2)));
console.log(digest(a.padStart(30000, "xy")), digest(a.padEnd(30000)), digest(String(a)));
console.log(digest(a.toString()), digest([a, b].join(a)), Object.keys(a).length, a[1e6]);
const padded = " ".repeat(9000) + 12;
console.log(+padded, padded - 2, padded == 12, parseInt(padded), parseFloat(padded), Number(padded));
const table = {[a]: 1, text: a};
console.log(table[b], flat in table, [1, a].indexOf(b), [flat].includes(a), a.hasOwnProperty(7));
console.log([a + "b", b + "a"].sort()[0] === a + "a", new Error(a).message === b);
switch (a) { case flat: console.log("same"); break; default: console.log("different"); }
let count = 0;
for (const c of a) count += c === ">";
function constant() { return table.text.length + a.length + a.charCodeAt(3) + (a === b); }
for (let i = 0; i < 300; i++) count += constant();
console.log(count);
let rest = flat, fields = 0;
while (rest) { rest = rest.slice(rest.indexOf(">") + 1 || rest.length); fields++; }
console.log(fields);
let doubled = "ab";
try { for (;;) doubled += doubled; } catch (e) { console.log(e.name, doubled.slice(-3)); }
function total(q) {
  let h = 0;
  for (let i = 0; i < q.length; i += 7) h = (h * 31 + (i in q ? String(q[i]).length : 9)) | 0;
  return q.length + ":" + h + ":" + q[0] + ":" + q[q.length - 1];
}
const queue = new Array(17000).fill(1);
for (let i = 0; i < 100; i++) queue.push(queue.shift() + i);
console.log(total(queue), queue.unshift(7, 8), queue.pop(), total(queue));
console.log(queue.splice(1, 3, 10).join(), queue.splice(-2, 1, 20, 300).join(), total(queue));
delete queue[0];
console.log(queue.shift(), queue.unshift(0.5), total(queue), queue.shift(), total(queue));
queue.unshift("text");
queue.splice(8000, 5, "a", "b");
queue.length -= 10;
queue[queue.length + 3] = 4;
console.log(total(queue), Object.keys(queue).length, queue.indexOf("b"), queue.slice(0, 3));
queue.length = 3;
console.log(queue, queue.reverse().concat(queue).join());
