"""Values for an op's scalar arguments, from its schema."""


def scalar_values(schema, varied):
    """The defaults, where there are any. If `varied`, values unlike them and each other."""
    values = {}
    for position, argument in enumerate(schema.arguments):
        kind = str(argument.type).removeprefix("Optional[").removesuffix("]")
        if kind == "Tensor":
            continue
        default = argument.default_value
        if argument.has_default_value() and not varied:
            values[argument.name] = default
        elif kind == "bool":
            values[argument.name] = not default if default is not None else not varied
        elif kind == "float":
            values[argument.name] = (default or 0.0) + 0.3 + 0.1 * position + 0.2 * varied
        elif kind == "int":
            values[argument.name] = (default or 0) + 1 + varied
        else:
            start = default or [1] * (argument.N or 2)
            values[argument.name] = [
                x + (varied and (i + position) % 2) for i, x in enumerate(start)
            ]
    return values
