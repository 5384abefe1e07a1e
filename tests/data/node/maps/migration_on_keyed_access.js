// Loading or storing an element migrates an object too.
function Box(v) { this.v = v; }
const load = new Box(1), store = new Box(1);
new Box(0.5);
const sink = load[0];
store[0] = 1;
probe("load", load);
probe("store", store);
