from .output import Json, emit_json, paint


def command(json: Json = False) -> None:
    """List the built-in scenarios, the protections for --without, and the versions for --node."""
    from ..actors.scenario import ALL_PROTECTIONS
    from ..protocol.versions import VERSIONS
    from ..scenarios import BUILTINS, builtin
    from ..traces.tables import table

    scenarios = [builtin(name) for name in BUILTINS]
    titles = {node: version.title for node, version in VERSIONS.items()}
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
        return emit_json({"scenarios": described, "without": ALL_PROTECTIONS, "node": titles})
    rows = [("SCENARIO", "WHAT HAPPENS, AND --set PARAMETERS (DEFAULT FIRST)")]
    for scenario in scenarios:
        rows.append((scenario.name, scenario.summary))
        for p in scenario.parameters.values():
            values = dict.fromkeys([p.default, *p.choices])
            rows.append(("", f"  {p.name}={'|'.join(map(str, values))}"))
    protections = [("--without", "REMOVES"), *ALL_PROTECTIONS.items()]
    versions = [("--node", "RUNS THE RULES OF"), *titles.items()]
    print(*(table(each, paint) for each in (rows, protections, versions)), sep="\n\n")
