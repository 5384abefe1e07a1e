// An object that missed several deprecations goes straight to the newest map.
function P() { this.a = 1; this.b = 2; this.c = 3; }
const oldest = new P();
const older = new P();
const mover = new P();
mover.c = 0.5;
let sink = older.a;
probe("older", older);
mover.b = 0.5;
mover.a = 0.5;
probe("oldest", oldest);
probe("older again", older);
sink = oldest.c;
probe("oldest, migrated", oldest);
older.d = 1;
probe("older, extended", older);
probe("mover", mover);
