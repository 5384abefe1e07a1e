// Everything but a number is a HeapObject, and a field remembers the one map of its objects.
function Part() { this.n = 1; }
function Other() { this.n = 1; }
function Holder(v) { this.v = v; this.s = "s"; this.b = true; this.u = undefined; this.z = null; }
const holder = new Holder(new Part());
probe("one class", holder);
new Holder(new Part());
probe("the same class", holder);
new Holder(new Other());
probe("two classes", holder);
holder.s = 1;
holder.b = 0.5;
holder.z = holder;
probe("overwritten", holder);
probe("array, function and empty values", {a: [1], f: function () {}, e: {}, o: {q: 1}});
