"""Random changes to text, bytes and protos, for fuzzing their readers."""

import re

NUMBERS = [-(2**63), -1, 0, 1, 2, 3, 7, 64, 65, 10**9, 2**31, 2**40, 2**63 - 1]
_WORDS = [
    *("", "?", "<=", "<=3", "inf", "-inf", "nan", "none", "true", "1e999", "9" * 30, "9" * 5000),
    *("f64", "pred", "c64", "s4", "token", "n0", "n0*n0", "floordiv(n0,0)", "ROOT ", "ENTRY "),
    *("()", "{}", "[]", "(f32[], ())", "{...}", '""', "/*", "//", "\0", "²", "٣", "\ud800"),
    *'(){}[]",=%\\\n_x-+*:',
]


def damaged_text(rng, text, donor):
    """Most changes keep the syntax, so that they reach what checks the meaning."""
    tokens = re.findall(r"[0-9]+|[a-z]+(?:-[a-z]+)+|[A-Za-z_]+[0-9]*|[\s\S]", text)
    place = rng.randrange(len(tokens))
    match rng.randrange(8):
        case 0 | 1 | 2:
            numbers = [
                i for i, token in enumerate(tokens) if token.isdigit() and tokens[i - 1] != "."
            ]
            tokens[rng.choice(numbers or [place])] = str(rng.choice(NUMBERS))
        case 3:
            tokens[place] = rng.choice(_WORDS)
        case 4:
            span = tokens[place : place + rng.randint(1, 6)]
            tokens[place : place + len(span)] = span * rng.choice([0, 2, 100])
        case _:
            opcode, name, shape = r"(?<= )[a-z-]+(?=\()", r"%[\w.-]+", r"\w+\[[^][]*\]"
            pattern = rng.choice([opcode, name, shape, r"\{[^{}\n]*\}", r", \w+=\S+", r".+"])
            places, parts = list(re.finditer(pattern, text)), re.findall(pattern, text + donor)
            if places and parts:
                start, end = rng.choice(places).span()
                return text[:start] + rng.choice(parts) + text[end:]
    return "".join(tokens) or text


def damaged_sizes(rng, text):
    """Changes a size everywhere at once, or its bounds, so that the shapes often still agree."""
    header, _, body = text.partition("\n")
    names = re.findall(r"\bn\d+(?==)", header) or ["n0"]
    for _ in range(rng.randint(0, 2)):
        a, b, number = rng.choice(names), rng.choice(names), rng.choice(NUMBERS[2:])
        match rng.randrange(3):
            case 0:
                bounds = f"{rng.choice(['-inf', -3, 0, 1, 4])},{rng.choice([4, 5, 'inf', 10**30])}"
                header = re.sub(rf"{a}=\[.*?\]", f"{a}=[{bounds}]", header)
            case 1:
                size = rng.choice([b, f"floordiv({a},{b})", f"broadcast({a},{b})", f"{a}*{b}"])
                size = rng.choice([size, f"min({a},{number})", f"max({a}-{number},{b})"])
                body = re.sub(rf"(?<!symbol=)\b{a}\b", size, body)
            case _:
                size = rng.choice([str(number), a, f"{number}*{a}"])
                body = re.sub(rf"(?<![\w.]){rng.randint(1, 9)}(?![\w.])", size, body)
    return f"{header}\n{body}"


def damaged_bytes(rng, data):
    place = rng.randrange(len(data))
    return data[:place] + rng.randbytes(rng.randint(0, 2)) + data[place + rng.randint(0, 2) :]


def damage_proto(rng, proto):
    """Changes one field that is set, in place."""
    message, field = rng.choice(list(_fields(proto)))
    value = getattr(message, field.name)
    if rng.random() < 0.2 or (field.message_type and not field.is_repeated):
        message.ClearField(field.name)
    elif field.message_type and field.message_type.GetOptions().map_entry:
        value[rng.choice(sorted(value))] = _any_value(rng, field.message_type.fields[1])
    elif not field.is_repeated:
        setattr(message, field.name, _any_value(rng, field))
    elif field.message_type or rng.random() < 0.3:
        place = rng.randrange(len(value))
        value.append(value[place]) if rng.random() < 0.5 else value.pop(place)
    else:
        value[rng.randrange(len(value))] = _any_value(rng, field)


def _fields(message):
    for field, value in message.ListFields():
        yield message, field
        if field.message_type and not field.message_type.GetOptions().map_entry:
            for inner in value if field.is_repeated else [value]:
                yield from _fields(inner)


def _any_value(rng, field):
    match field.type:
        case field.TYPE_STRING:
            words = ["add", "tuple", "constant", "while", "reduce", "sort", "call", "map", "infeed"]
            return rng.choice(rng.choice([words, _WORDS])).encode(errors="replace").decode()
        case field.TYPE_BYTES:
            return rng.randbytes(rng.choice(NUMBERS[2:9]))
        case field.TYPE_BOOL:
            return rng.random() < 0.5
        case field.TYPE_ENUM:
            return rng.randrange(40)
        case field.TYPE_INT64:
            return rng.choice(NUMBERS)
    return rng.choice(NUMBERS[2:10])
