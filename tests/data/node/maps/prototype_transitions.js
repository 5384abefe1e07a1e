// Objects that get the same prototype share a map.
const base = {kind: 1};
function P() { this.x = 1; }
const a = new P(), b = new P(), c = new P();
Object.setPrototypeOf(a, base);
probe("changed", a); probe("unchanged", b);
Object.setPrototypeOf(b, base);
probe("changed too", b);
for (let i = 0; i < 4; i++) new P();
probe("after tracking", a); probe("original after tracking", c);
const made = Object.create(base);
probe("created", made);
made.y = 1;
probe("created, extended", made);
probe("created again", Object.create(base));
