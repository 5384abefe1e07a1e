// The nested objects of a boilerplate are migrated with it.
function make() { return {n: 1, inner: {k: 1, deep: {z: 1}}}; }
const a = make(), b = make(), c = make();
probe("inner before", c.inner);
a.inner.k = 0.5;
a.inner.deep.z = 0.5;
probe("left behind", b.inner);
const d = make();
probe("outer", d);
probe("inner", d.inner);
probe("deep", d.inner.deep);
probe("left behind still", c.inner);
