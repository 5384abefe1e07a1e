// Prototypes, keys, conversions and what console.log shows.
function attempt(f) { try { print(f()); } catch (e) { print(e.name, e.message); } }
function Animal(name) { this.name = name; }
Animal.prototype.speak = function () { return this.name + " speaks"; };
function Dog(name) { Animal.call(this, name); }
Dog.prototype = Object.create(Animal.prototype);
const dog = new Dog("Rex");
print(dog.speak(), dog instanceof Animal, dog.constructor === Animal, dog.__proto__ === Dog.prototype);
dog.__proto__ = {speak() { return "changed"; }};
print(dog.speak(), dog instanceof Dog, Object.getPrototypeOf(Object.prototype));
dog.__proto__ = 5;
print(dog.speak(), "speak" in dog, dog.hasOwnProperty("speak"), Object.prototype.isPrototypeOf(dog));
const bare = Object.create(null);
bare.__proto__ = 1;
print(bare.__proto__, Object.getPrototypeOf(bare), Object.keys(bare), {__proto__: null}.toString);
print({["__proto__"]: 3}.__proto__, {"__proto__": {q: 1}}.q, "".__proto__ === String.prototype);
attempt(() => bare + "");
attempt(() => { const a = {}, b = Object.create(a); a.__proto__ = b; });
attempt(() => Object.create(1));
attempt(() => 1 instanceof 1);
attempt(() => "a" in "b");
const keys = {b: 1, 2: 1, a: 1, 1: 1, b: 2, 1.5: 0, "-1": 0, [1 + 2]: 0};
print(Object.keys(keys), keys.b, keys["2"], keys[1.5], keys[-1], keys[{toString() { return "b"; }}]);
print(delete keys.a, delete keys[2], Object.entries(keys).join(";"), delete [].length);
const a = [1, 2, 3];
a[-1] = "neg"; a[1.5] = "frac"; a["1"] = "one"; a[-0] = "zero"; a[4294967295] = "big";
print(a, a.length, a[-1], a[1.5], a[4294967295]);
a[4294967294] = 1; print(a.length); a.length = 1; print(a);
attempt(() => { a.length = -1; });
attempt(() => new Array(1.5));
const counted = {valueOf() { print("valueOf"); return 2; }, toString() { return "text"; }};
print(counted + 1, counted * counted, `${counted}`, counted == 2, counted == null, -counted, counted > 1);
print([] + [], [1, [2, 3]] + "", {} + "", [] == false, [0] == 0, null + [], typeof null, typeof attempt);
Math.PI = 3; attempt.name = "other"; attempt.extra = 1; "text".x = 1;
print(Math.PI, attempt.name, attempt.extra);
attempt(() => { "use strict"; try { Math.PI = 3; } catch (e) { return e.name; } });
function read(o) { return o.name + "/" + o.length; }
for (const each of [{name: 1}, {}, [], read, "abc", Object.create(read), 5, {length: 2}]) print(read(each));
Object.prototype[1] = "inherited"; print([0, , 2][1], [][1], "a"[1], [0, , 2].join()); Object.prototype[1] = undefined;
const many = {};
for (let i = 0; i < 300; i++) many["k" + i] = i;
print(many.k0, many.k299, Object.keys(many).length, Object.assign({}, {a: 1}, null, {b: 2}).b);
function add(x, y) { return this.base + x + y; }
print(add.call({base: 1}, 2, 3), add.apply({base: 1}, [4, 5]), add.bind({base: 1}, 6)(7));
console.log([1, "a", null, , , -0], {a: {b: {c: {d: 1}}}}, new Animal("it's"), [], {}, read, () => 1);
console.log({"a-b": [[]], 1: "\n"}, Object.create(null), [[1, [2, [3]]]]);
