// A named field of an array is Tagged, and follows the array from kind to kind.
const a = [1, 2];
a.tag = 1;
probe("named", a);
a.tag = 0.5;
probe("overwritten", a);
a[0] = 0.5;
probe("double", a);
a.other = "s";
a[3] = "s";
probe("holey and tagged", a);
const b = [1];
b.tag = 2;
probe("a second array", b);
const holey = ["s", , 1];
probe("stable", holey);
holey.first = 1;
probe("left the stable map", holey);
probe("no longer stable", ["s", , 1]);
