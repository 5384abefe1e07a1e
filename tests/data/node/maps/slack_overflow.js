// A branch that fills or overflows the object leaves no slack to give back.
function Full() { this.a = 1; }
const full = new Full();
full.b = 1; full.c = 1; full.d = 1; full.e = 1; full.f = 1; full.g = 1; full.h = 1; full.i = 1;
probe("full", full);
full.j = 1;
probe("overflowed", full);
full.k = 1; full.l = 1; full.m = 0.5;
probe("grown again", full);
for (let i = 0; i < 6; i++) new Full();
probe("small, afterwards", new Full());
probe("large, afterwards", full);
