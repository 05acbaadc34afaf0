"""`ensprune methods`."""

from ensprune._cli import options
from ensprune._cli.printing import print_json, say


def methods(as_json: options.AsJson = False) -> None:
    """List the pruning methods and their parameters."""
    from ensprune.methods import available
    from ensprune.methods._registry import describe

    described = [(name, *describe(name)) for name in available()]
    if as_json:
        keys = ("name", "summary", "parameters")
        print_json(methods=[dict(zip(keys, entry, strict=True)) for entry in described])
        return
    for name, summary, parameters in described:
        say(name)
        say(summary, indent=4)
        if parameters:
            defaults = ", ".join(f"{key}={value}" for key, value in parameters.items())
            say(f"Parameters: {defaults}", indent=4)
    say()
    say("Use one with 'ensprune prune --method NAME --set PARAMETER=VALUE'.")
