// A deprecated map is neither counted nor shrunk, and its objects may lose slots when they migrate.
function Box(v) { this.v = v; }
const wide = new Box(1);
wide.a = 1; wide.b = 2; wide.c = 3; wide.d = 4;
const narrow = new Box(0.5);
for (let i = 0; i < 5; i++) new Box(0.5);
probe("narrow", narrow);
probe("wide", wide);
const sink = wide.a;
probe("wide, migrated", wide);
probe("narrow again", narrow);
