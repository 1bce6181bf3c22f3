from hypothesis import strategies as st

SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=8)
)


def json_values(keys=None, leaves=SCALARS):
    keys = st.text(max_size=4) if keys is None else keys
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4), max_leaves=10
    )


def places(value):
    """Every (container, key) in a JSON value."""
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(child)


def mutate(data, value, replacements):
    """Remove, replace or add a few parts, in place."""
    for _ in range(data.draw(st.integers(1, 3))):
        if found := list(places(value)):
            container, key = found[data.draw(st.integers(0, len(found) - 1))]
            if data.draw(st.integers(0, 3)):
                container[key] = data.draw(replacements)
            else:
                del container[key]
    return value


def spliced(data, text, pieces):
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(pieces) + text[start + data.draw(st.integers(0, 8)) :]
    return text
