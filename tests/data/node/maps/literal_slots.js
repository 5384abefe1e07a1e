var k="c";
probe("dup",{a:1,a:2.5});
probe("comp",{p:1,[k]:2,q:3});
probe("first",{[k]:2,r:3});
probe("idx",{1:2,s:3,t:4});
probe("proto",{__proto__:{},u:1});
probe("proto2",{v:1,__proto__:{},w:1});
probe("only",{[k]:1});
probe("z",new Array(0));
