// A heap number fits a HeapObject field, unless the store has to generalise the field anyway.
function Box(v) { this.v = v; }
new Box("s");
const box = new Box(0.5);
probe("added", box);
box.v = 1.5;
probe("overwritten", box);
