"""Putting text into SQL so that it stays text."""


def literal(value: str | float | list[str] | None) -> str:
    if value is None:
        return "null"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return f"'{value}'::double"  # in quotes, since it may be nan or inf


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
