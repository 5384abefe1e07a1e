import math
import shutil
import struct
from random import Random

import pytest
from js_node import node_outputs
from js_programs import ARITHMETIC, COMPARISONS, EDGES, MATH, ODD, SMALL
from js_scripts import printed

from safepoint.jit.js import operators
from safepoint.jit.js.values import array_index, string_to_number, to_string

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")


@pytest.mark.parametrize(
    ("operator", "left", "right", "result"),
    [
        (operators.add, 1.5, 1.5, 3.0),
        (operators.add, 2**31 - 1, 1, 2.0**31),
        (operators.divide, 4, 2, 2),
        (operators.divide, 0, -1, -0.0),
        (operators.multiply, 0, -1, -0.0),
        (operators.modulo, -4, 2, -0.0),
        (operators.modulo, -7, 2, -1),
        (operators.shift_right_logical, -1, 0, 2.0**32 - 1),
        (operators.exponentiate, -2, 1025, -math.inf),
        (operators.exponentiate, -1, math.inf, math.nan),
    ],
)
def test_a_result_is_a_smi_or_a_double_as_in_v8(operator, left, right, result):
    assert repr(operator(left, right)) == repr(result)


def test_only_the_canonical_spelling_of_an_index_is_one():
    keys = ["0", "12", "4294967294", "4294967295", "01", "-1", "1.0", "", "²"]

    assert [array_index(key) for key in keys] == [0, 12, 2**32 - 2, *[None] * 6]


@needs_node
def test_every_operator_agrees_with_node_on_every_pair_of_edge_values(tmp_path):
    results = [
        f"a {operator} b" for operator in {"+": 0, **dict.fromkeys(ARITHMETIC + COMPARISONS)}
    ]
    results += [f"Math.{name}(a, b)" for name in MATH] + ["-a", "+a", "~a", "!a", "++a", "--b"]
    script = f"""
        const values = [{", ".join(SMALL[:4] + SMALL[6:] + EDGES + ODD)}];
        for (const x of values) for (let b of values) {{
          let a = x;
          console.log({", ".join(results)});
        }}"""

    assert [printed(script, tier="interpreter")] == node_outputs([script], tmp_path)


@needs_node
def test_doubles_are_printed_and_read_as_by_node(tmp_path):
    random = Random(0)
    doubles = [struct.unpack("d", random.randbytes(8))[0] for _ in range(500)]
    doubles += [round(random.random(), 3) * 10.0**power for power in range(-12, 25)]
    doubles = list(filter(math.isfinite, doubles))

    (output,) = node_outputs([f"for (const x of {doubles}) print(x)"], tmp_path)

    assert [to_string(each) for each in doubles] == output.split()
    assert [string_to_number(each) for each in output.split()] == doubles
