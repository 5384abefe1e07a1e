from .output import Json, emit_json, paint


def command(json: Json = False) -> None:
    """List the built-in scenarios, and the protections that --without removes."""
    from ..actors.scenario import PROTECTIONS
    from ..scenarios import BUILTINS, builtin
    from ..traces.tables import table

    scenarios = [builtin(name) for name in BUILTINS]
    if json:
        described = [
            {
                "name": scenario.name,
                "summary": scenario.summary,
                "params": {p.name: p.default for p in scenario.parameters.values()},
                "choices": {p.name: p.choices for p in scenario.parameters.values() if p.choices},
            }
            for scenario in scenarios
        ]
        return emit_json({"scenarios": described, "without": PROTECTIONS})
    rows = [("SCENARIO", "WHAT HAPPENS, AND --set PARAMETERS (DEFAULT FIRST)")]
    for scenario in scenarios:
        rows.append((scenario.name, scenario.summary))
        for p in scenario.parameters.values():
            values = dict.fromkeys([p.default, *p.choices])
            rows.append(("", f"  {p.name}={'|'.join(map(str, values))}"))
    protections = [("--without", "REMOVES"), *PROTECTIONS.items()]
    print(table(rows, paint), table(protections, paint), sep="\n\n")
