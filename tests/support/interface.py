"""The command line and its JSON, described as plain data so that two releases can be compared."""


def commands(command, path=("envbuild",)):
    """Each command's flags and arguments, with whether each takes a value and whether it is required."""
    parameters = {}
    for parameter in command.params:
        for name in (*parameter.opts, *parameter.secondary_opts):
            kind = "switch" if getattr(parameter, "is_flag", False) else "value"
            parameters[name] = f"{'required' if parameter.required else 'optional'} {kind}"
    found = {" ".join(path): parameters}
    for name, child in getattr(command, "commands", {}).items():
        found |= commands(child, (*path, name))
    return found


def fields(document, path=""):
    """The path of every field in a JSON document."""
    if isinstance(document, list):
        return {field for item in document for field in fields(item, f"{path}[]")}
    if isinstance(document, dict):
        return {field for key, value in document.items() for field in fields(value, f"{path}.{key}")} | {path}
    return {path}
