"""Refuses, before the run, unsupported syntax and the errors that the grammar lets through.

The standard calls those *early errors*. Errors about names are found with the scopes, and misplaced
jumps by the bytecode generator.
"""

from collections.abc import Callable, Iterator

from tree_sitter import Node

from .source import Source, field, parts, tokens, unwrap, walk

MAX_NESTING = 1000

FUNCTIONS = frozenset(
    {"function_declaration", "function_expression", "arrow_function", "method_definition"}
)
PATTERNS = ("array_pattern", "object_pattern")
CLASSES = ("class", "class_declaration")
PROPERTIES = ("member_expression", "subscript_expression")
LINKS = (*PROPERTIES, "call_expression")
NAMES = ("identifier", "shorthand_property_identifier_pattern")
_SUPPORTED = FUNCTIONS | frozenset(
    """
    program expression_statement variable_declaration lexical_declaration variable_declarator
    statement_block empty_statement if_statement else_clause for_statement for_in_statement
    while_statement do_statement switch_statement switch_body switch_case switch_default
    break_statement continue_statement return_statement throw_statement try_statement catch_clause
    finally_clause labeled_statement statement_identifier debugger_statement formal_parameters
    identifier property_identifier shorthand_property_identifier this true false null undefined
    number string string_fragment escape_sequence template_string template_substitution array
    object pair computed_property_name parenthesized_expression sequence_expression arguments
    assignment_expression augmented_assignment_expression binary_expression unary_expression
    update_expression ternary_expression member_expression subscript_expression call_expression
    new_expression array_pattern object_pattern pair_pattern assignment_pattern rest_pattern
    object_assignment_pattern shorthand_property_identifier_pattern spread_element optional_chain
    class class_declaration class_heritage class_body field_definition class_static_block super
    meta_property
    """.split()  # noqa: SIM905
)
_NAMES = {
    "private_property_identifier": "a private name",
    "regex": "a regular expression",
    "import_statement": "import (a file is a classic script)",
    "export_statement": "export (a file is a classic script)",
}
_MODIFIERS = {
    "async": "an async function",
    "*": "a generator",
    "await": "for await",
    "using": "using",
    "=": "an initialiser in the head of this loop",
}
_LOOSE_OPERANDS = frozenset(
    {"assignment_expression", "augmented_assignment_expression", "arrow_function"}
)


def check_syntax(source: Source) -> None:
    if source.root.has_error:
        _refuse_broken(source)
    for node, depth in walk(source.root):
        if depth > MAX_NESTING:
            raise source.unsupported(node, f"nesting deeper than {MAX_NESTING:,} levels")
        if not node.is_named:
            continue
        if node.type not in _SUPPORTED:
            raise source.unsupported(node, _NAMES.get(node.type, node.type.replace("_", " ")))
        for check in _CHECKS.get(node.type, ()):
            check(source, node)


def _refuse_broken(source: Source) -> None:
    node = source.root
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    if node.is_missing:
        raise source.syntax_error(node, f"expected {node.type!r}")
    shown = source.text(node).partition("\n")[0][:40]
    raise source.syntax_error(node, f"cannot parse {shown!r}")


def _no_modifiers(source: Source, node: Node) -> None:
    for token in tokens(node):
        if token.type in _MODIFIERS:
            raise source.unsupported(token, _MODIFIERS[token.type])


def _assignable(source: Source, node: Node) -> None:
    target = node.child_by_field_name("left") or field(node, "argument")
    if target.type not in PATTERNS or node.type == "augmented_assignment_expression":
        check_target(source, target)


def check_target(source: Source, node: Node) -> None:
    target = unwrap(node)
    if target.type == "undefined":
        raise source.unsupported(target, "assigning to undefined")
    if target.type not in (*NAMES, *PROPERTIES) or is_optional(target):
        raise source.syntax_error(target, "Invalid left-hand side in assignment")


def is_optional(node: Node) -> bool:
    """Whether the chain of accesses and calls that ends here has a `?.` in it."""
    while node.type in LINKS and node.child_by_field_name("optional_chain") is None:
        node = parts(node)[0]
    return node.type in LINKS


def _rest_is_last(source: Source, node: Node) -> None:
    for token in tokens(node)[:-2]:
        if token.type == "rest_pattern":
            raise source.syntax_error(token, "Rest element must be last element")


def _method(source: Source, node: Node) -> None:
    listed = parts(field(node, "parameters"))
    if part_of(node) == "get" and listed:
        raise source.syntax_error(listed[0], "Getter must not have any formal parameters.")
    if part_of(node) == "set" and (len(listed) != 1 or listed[0].type == "rest_pattern"):
        raise source.syntax_error(node, "Setter must have exactly one formal parameter.")
    if is_static(node) and node.parent and node.parent.type == "object":
        raise source.syntax_error(node, "Unexpected token 'static'")


def _modifiers(member: Node) -> list[str]:
    return [word for token in tokens(member) if not token.is_named for word in token.type.split()]


def is_static(member: Node) -> bool:
    return "static" in _modifiers(member)


def part_of(member: Node) -> str:
    """Which part of a property this member of a class or an object gives."""
    return next((word for word in _modifiers(member) if word in ("get", "set")), "value")


def _field(source: Source, node: Node) -> None:
    key = field(node, "property")
    if key.type == "computed_property_name":
        raise source.unsupported(key, "a field with a computed name")
    if source.text(key).strip("'\"") == "constructor":
        raise source.syntax_error(key, "Classes may not have a field named 'constructor'")
    # The grammar takes a modifier for a field if a line break follows it.
    if source.text(node) in ("static", "get", "set", "static get", "static set"):
        raise source.unsupported(node, f"{source.text(node)!r} as a field, or before a line break")


def _meta(source: Source, node: Node) -> None:
    if tokens(node)[0].type != "new":
        raise source.unsupported(node, "import.meta")


def _operator(node: Node) -> str:
    return field(node, "operator").type if node.type == "binary_expression" else ""


def _binary(source: Source, node: Node) -> None:
    left, right, operator = field(node, "left"), field(node, "right"), _operator(node)
    if operator == "**" and left.type == "unary_expression":
        raise source.syntax_error(left, "a unary operator before ** needs parentheses")
    mixed = {operator, _operator(left), _operator(right)}
    if "??" in mixed and mixed & {"&&", "||"}:
        raise source.syntax_error(node, "mixing ?? with && or || needs parentheses")
    _operand(source, left)
    _operand(source, right)


def _operand(source: Source, node: Node) -> None:
    if node.type in _LOOSE_OPERANDS:
        raise source.syntax_error(node, "this operand needs parentheses")


def _unary(source: Source, node: Node) -> None:
    _operand(source, field(node, "argument"))


def _call(source: Source, node: Node) -> None:
    if field(node, "arguments").type == "template_string":
        raise source.unsupported(node, "a tagged template")
    callee = field(node, "function")
    if callee.type == "parenthesized_expression" and is_optional(unwrap(callee)):
        raise source.unsupported(node, "calling an optional chain that is in parentheses")


def _head(source: Source, node: Node) -> None:
    """What is called or indexed. In `i++ (f)()` the grammar misses that a statement ends."""
    head = parts(node)[0]
    if head.type == "update_expression":
        raise source.syntax_error(head, "expected ';' after this")
    _operand(source, head)


def _postfix(source: Source, node: Node) -> None:
    if field(node, "operator").start_byte > node.start_byte:
        _same_line(source, *tokens(node))


def _restricted(source: Source, node: Node) -> None:
    """A line break ends a `return`, `break` or `continue`, and is an error after `throw`."""
    if parts(node):
        _same_line(source, *tokens(node)[:2])


def _no_leading_comma(source: Source, node: Node) -> None:
    before = ","
    for token in tokens(node)[1:]:
        if token.type == before == ",":
            raise source.syntax_error(token, "Unexpected token ','")
        before = token.type


def _same_line(source: Source, before: Node, after: Node) -> None:
    if "\n" in source.between(before.end_byte, after.start_byte):
        raise source.syntax_error(after, f"Illegal newline before {source.text(after)[:40]!r}")


def _arrow(source: Source, node: Node) -> None:
    _same_line(source, *tokens(node)[-3:-1])


def _leftmost(node: Node) -> Iterator[Node]:
    while node.child_count:
        node = node.children[0]
        yield node


def _expression_statement(source: Source, node: Node) -> None:
    """The grammar reads some blocks and declarations as expressions, which they never are."""
    for first in _leftmost(node):
        if first.type in ("object", "object_pattern"):
            raise source.unsupported(first, "a statement that starts like an object literal")
        if first.type == "class" and first.is_named:
            raise source.syntax_error(first, "a class statement requires a name")
        if first.type == "function_expression":
            raise source.syntax_error(first, "Function statements require a function name")


def _single_statement(source: Source, node: Node) -> None:
    body = parts(node)[0] if node.type == "else_clause" else None
    body = body or node.child_by_field_name("body") or field(node, "consequence")
    if body.type in ("lexical_declaration", "class_declaration"):
        raise source.syntax_error(body, "Lexical declaration cannot appear in a single statement")
    if body.type == "function_declaration":
        raise source.unsupported(body, "a function declaration as the body of a statement")


def _for(source: Source, node: Node) -> None:
    first = field(node, "initializer")
    if first.type.endswith("_declaration") and tokens(first)[-1].type != ";":
        raise source.syntax_error(first, "expected ';' after this")


def _initialized(source: Source, node: Node) -> None:
    for declarator in parts(node):
        is_pattern = field(declarator, "name").type in PATTERNS
        kind = "destructuring" if is_pattern else tokens(node)[0].type
        if kind in ("const", "destructuring") and declarator.child_by_field_name("value") is None:
            raise source.syntax_error(declarator, f"Missing initializer in {kind} declaration")


def _try(source: Source, node: Node) -> None:
    if len(parts(node)) == 1:
        raise source.syntax_error(node, "Missing catch or finally after try")


def _switch(source: Source, node: Node) -> None:
    defaults = [clause for clause in parts(node) if clause.type == "switch_default"]
    if len(defaults) > 1:
        raise source.syntax_error(defaults[1], "More than one default clause in switch statement")


def _property(source: Source, node: Node) -> None:
    if "\\" in source.text(node):
        raise source.unsupported(node, "an escape in a name")


_CHECKS: dict[str, tuple[Callable[[Source, Node], None], ...]] = {
    "function_declaration": (_no_modifiers,),
    "function_expression": (_no_modifiers,),
    "method_definition": (_no_modifiers, _method),
    "arrow_function": (_no_modifiers, _arrow),
    "assignment_expression": (_assignable,),
    "augmented_assignment_expression": (_assignable,),
    "update_expression": (_assignable, _postfix),
    "binary_expression": (_binary,),
    "unary_expression": (_unary,),
    "call_expression": (_call, _head),
    "member_expression": (_head,),
    "subscript_expression": (_head,),
    "new_expression": (_head,),
    "arguments": (_no_leading_comma,),
    "object": (_no_leading_comma,),
    "throw_statement": (_restricted,),
    "return_statement": (_restricted,),
    "break_statement": (_restricted,),
    "continue_statement": (_restricted,),
    "expression_statement": (_expression_statement,),
    "for_in_statement": (_no_modifiers, _assignable, _single_statement),
    "for_statement": (_for, _single_statement),
    "while_statement": (_single_statement,),
    "do_statement": (_single_statement,),
    "if_statement": (_single_statement,),
    "else_clause": (_single_statement,),
    "labeled_statement": (_single_statement,),
    "lexical_declaration": (_initialized,),
    "variable_declaration": (_initialized,),
    "array_pattern": (_rest_is_last,),
    "object_pattern": (_rest_is_last, _no_leading_comma),
    "formal_parameters": (_rest_is_last,),
    "field_definition": (_field,),
    "meta_property": (_meta,),
    "shorthand_property_identifier_pattern": (_property,),
    "try_statement": (_try,),
    "switch_body": (_switch,),
    "identifier": (_property,),
    "property_identifier": (_property,),
    "shorthand_property_identifier": (_property,),
}
