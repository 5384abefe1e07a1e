// Each nested array literal has its own site.
function pair() { return [[1, 2], [3, 4]]; }
function holder() { return {list: [1], other: [2]}; }
const p = pair();
p[0][0] = 0.5;
const q = pair();
probe("outer", q); probe("changed", q[0]); probe("unchanged", q[1]);
holder().list.push("s");
const h = holder();
probe("holder", h); probe("list", h.list); probe("other", h.other);
function computed(v) { return [v, 1]; }
computed(0.5);
probe("computed", computed(1));
function lengthened() { return [1]; }
lengthened().length = 4;
probe("after a longer length", lengthened());
function sparse() { return [1]; }
sparse()[5000] = 1;
probe("after a dictionary", sparse());
