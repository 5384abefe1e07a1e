// Three ways to use a global, for `safepoint ir`.
var x = 0, z = 0;

// The load must come after the first store and before the second.
function straight() {
  x = 42;
  const y = x;
  x = 255;
  return y;
}

// Only one arm stores, so the second load depends on the path.
function diamond(p) {
  const y = x;
  if (p) x = 1;
  return y + x;
}

// The loop stores to z and never to x.
function loop(n) {
  let i = 0;
  while (i < n) {
    z = x;
    i = i + 1;
  }
  return i;
}

straight();
diamond(true);
diamond(false);
loop(3);
