"""A tool's result in a line that a model can read."""

from packhouse.release.rendering import format_value, quote_if_needed

_ROOM, _LONGEST_TEXT, _DEEPEST, _FEW_ITEMS = 320, 120, 3, 3


def shorten_result(value: object, room: int = _ROOM, depth: int = 0) -> str:
    """Whole fields and items while there is room, and then how many more there are."""
    if isinstance(value, str):
        most = _LONGEST_TEXT if depth else room
        head = value[:most].rpartition(" ")[0] or value[:most]
        return format_value(value) if len(value) <= most else f"{format_value(head + '…')} ({len(value)} characters)"
    if not isinstance(value, dict | list):
        return format_value(value)[:_LONGEST_TEXT]
    if depth == _DEEPEST:
        items = []
    elif isinstance(value, list):
        items = [("", item) for item in value[:_FEW_ITEMS]]
    else:  # plain fields first, so that a long list does not hide the total that follows it
        fields = sorted(value.items(), key=lambda field: isinstance(field[1], dict | list))
        items = [(f"{quote_if_needed(key[:40])}=", item) for key, item in fields]
    parts: list[str] = []
    for label, item in items:
        if room <= 0:
            break
        parts.append(label + shorten_result(item, room, depth + 1))
        room -= len(parts[-1]) + 2
    if more := len(value) - len(parts):
        parts.append(f"… {more} more")
    return f"({', '.join(parts)})" if isinstance(value, list) else "{" + ", ".join(parts) + "}"
