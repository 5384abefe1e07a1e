from contextlib import suppress
from random import Random

import pytest
from js_scripts import DATA

from safepoint.jit.js.bytecode import JUMPS, Op
from safepoint.jit.js.compiler import compile_script
from safepoint.protocol.errors import InputError

LANGUAGE = [path.read_text("utf-8") for path in sorted((DATA / "language").glob("*.js"))]


def refusal(text):
    with pytest.raises(InputError) as raised:
        compile_script(text, "a.js")
    return str(raised.value)


def runtime_calls(text):
    calls = [each for each in compile_script(text).instructions() if each.op is Op.CallRuntime]
    return [(each.operand, each.line, each.column) for each in calls]


def test_a_function_becomes_accumulator_code():
    (function,) = compile_script("function f(n) { while (n > 0) n--; return n; }").functions

    assert [str(each) for each in function.instructions[:9]] == [
        "LdaConstant 0",
        "TestGreaterThan r3",
        "JumpIfFalse 7",
        "Ldar r3",
        "Dec",
        "Star r3",
        "JumpLoop 0",
        "Ldar r3",
        "Return",
    ]


@pytest.mark.parametrize("text", LANGUAGE, ids=range(len(LANGUAGE)))
def test_only_a_back_edge_jumps_backwards(text):
    script = compile_script(text)
    for function in (script.main, *script.functions):
        for offset, each in enumerate(function.instructions):
            if each.op in JUMPS:
                assert (each.operand <= offset) == (each.op is Op.JumpLoop)
                assert each.operand < len(function.instructions)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("let a; let a;", "1:12: SyntaxError: Identifier 'a' has already been declared"),
        ("let a; { var a; }", "1:14: SyntaxError: Identifier 'a'"),
        ("{ var a; } const a = 1;", "1:18: SyntaxError: Identifier 'a'"),
        ("function f(a) { let a; }", "1:21: SyntaxError: Identifier 'a'"),
        ("let f; function f() {}", "1:17: SyntaxError: Identifier 'f'"),
        ("try {} catch (e) { let e; }", "1:24: SyntaxError: Identifier 'e'"),
        ("switch (1) { case 0: let a; case 1: let a; }", "1:41: SyntaxError: Identifier 'a'"),
        ("for (let i = 0;;) { var i; }", "1:25: SyntaxError: Identifier 'i'"),
        ("const a;", "1:7: SyntaxError: Missing initializer"),
        ("return 1;", "1:1: SyntaxError: Illegal return"),
        ("while (1) { (() => { break; })(); }", "1:22: SyntaxError: Illegal break"),
        ("a: { continue a; }", "1:6: SyntaxError: Illegal continue"),
        ("while (1) break b;", "1:17: SyntaxError: Undefined label"),
        ("a: a: ;", "1:4: SyntaxError: Label 'a'"),
        ("1++;", "1:1: SyntaxError: Invalid left-hand side"),
        ("a + b = 1;", "1:5: SyntaxError"),
        ("-a ** 2;", "1:1: SyntaxError"),
        ("a ?? b || c;", "1:1: SyntaxError"),
        ("if (a) let b = 1;", "1:8: SyntaxError: Lexical declaration"),
        ("throw\n1;", "2:1: SyntaxError: Illegal newline"),
        ("try {}", "1:1: SyntaxError: Missing catch"),
        ("switch (1) { default: default: }", "1:23: SyntaxError: More than one default"),
        ("x = {__proto__: a, __proto__: b};", "1:20: SyntaxError: Duplicate"),
        ("'use strict'; var public;", "1:19: SyntaxError"),
        ("function f(a.b) {}", "1:12: SyntaxError"),
        ("for (let i = 0\n i < 1;);", "1:6: SyntaxError: expected ';'"),
        ("i++\n(f)();", "1:1: SyntaxError: expected ';'"),
        ("f(,);", "1:3: SyntaxError"),
        ("'\\u{110000}';", "1:1: SyntaxError: Invalid escape"),
        ("f(1;", "1:4: SyntaxError: expected ')'"),
        ("class A { #x; }", "1:11: unsupported syntax: a private name"),
        ("class A { [x] = 1; }", "1:11: unsupported syntax: a field with a computed name"),
        ("class A { constructor() { super(); } }", "1:27: SyntaxError: 'super' keyword"),
        ("class A { constructor() {} constructor() {} }", "1:28: SyntaxError: A class may only"),
        ("class A { x = arguments; }", "1:15: SyntaxError: 'arguments' is not allowed"),
        ("function f() { return super.x; }", "1:23: SyntaxError: 'super' keyword"),
        ("new.target;", "1:1: SyntaxError: new.target expression"),
        ("a?.b = 1;", "1:1: SyntaxError: Invalid left-hand side"),
        ("var [a];", "1:5: SyntaxError: Missing initializer in destructuring"),
        ("var [...a, b] = c;", "1:6: SyntaxError: Rest element must be last"),
        ("function f([a], a) {}", "1:17: unsupported syntax: a repeated parameter"),
        ("function f(a = 1) { let a; }", "1:25: SyntaxError: Identifier 'a' has already"),
        ("function f(...a) { 'use strict'; }", "1:20: SyntaxError: Illegal 'use strict'"),
        ("x = { get a(b) {} };", "1:13: SyntaxError: Getter must not"),
        ("'use strict'; delete x;", "1:22: SyntaxError: Delete of an unqualified"),
        ("\n  with (a) {}", "2:3: unsupported syntax: with statement"),
        ("'é😀'; /a/;", "1:7: unsupported syntax: a regular expression"),
        ("async function f() {}", "1:1: unsupported syntax: an async function"),
        ("x = { *a() {} };", "1:7: unsupported syntax: a generator"),
        ("1n;", "1:1: unsupported syntax: a BigInt"),
        ("010;", "1:1: unsupported syntax: a number with a leading zero"),
        ("var undefined;", "1:5: unsupported syntax"),
        ("import a from 'a';", "1:1: unsupported syntax: import"),
    ],
)
def test_wrong_or_unsupported_syntax_is_refused_with_its_place(text, message):
    assert refusal(text).startswith(f"a.js:{message}")


@pytest.mark.parametrize(
    "text",
    [
        "var a; var a; function a() {}",
        "let a; { let a; } function f() { var a; }",
        "{ function f() {} function f() {} }",
        "a: ; a: ;",
        "let a /*\n*/ = 1 /*\n*/ a++",
        "#!/usr/bin/env node\nvar async, of, get, static",
        "",
    ],
)
def test_what_only_looks_wrong_is_accepted(text):
    assert compile_script(text).main.instructions[-1].op is Op.Return


def test_an_intrinsic_keeps_its_column_and_is_not_a_remainder():
    assert runtime_calls("f(1)\n  %A(f)\nfunction f() {}\n%B(1); x = 1 + %C ();") == [
        ("%A", 2, 3),
        ("%B", 4, 1),
        ("%C", 4, 16),
    ]


def test_a_remainder_a_string_and_a_comment_are_not_intrinsics():
    text = "function F() {} 7 %F(1); '%A(1)'; `%A(1)`; // %A(1)\n/* %A(1) */"
    operands = [each.operand for each in compile_script(text).instructions()]

    assert runtime_calls(text) == []
    assert operands.count("%A(1)") == 2


def test_a_function_may_have_the_name_of_the_intrinsic_that_it_wraps():
    assert runtime_calls("function A(x) { return %A(x); }") == [("%A", 1, 24)]


@pytest.mark.parametrize("nest", ["({})", "[{}]", "1 + a + {}", "() => {}", "f({})", "a ? a : {}"])
def test_deep_nesting_compiles_up_to_the_limit_and_is_refused_past_it(nest):
    def nested(depth):
        before, _, after = nest.partition("{}")
        return f"{before * depth}a{after * depth}"

    assert compile_script(nested(300)).main.instructions
    assert "nesting deeper than 1,000 levels" in refusal(nested(1100))


def test_a_damaged_script_compiles_or_is_refused():
    random, compiled = Random(0), 0
    lines = [line for text in LANGUAGE for line in text.splitlines()]
    for _ in range(1000):
        one, other = random.choices(lines, k=2)
        cut, start = random.randrange(len(one)), random.randrange(len(other))
        with suppress(InputError):
            compile_script(one[:cut] + other[start : start + 2] + one[cut + random.randrange(3) :])
            compiled += 1

    assert 100 < compiled < 900
