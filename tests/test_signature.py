"""The Jinja signature parser against torch's own."""

import json
import random

import pytest
import torch

from rendering import macros

TYPES = ["Tensor", "int", "SymInt", "float", "bool", "int[2]", "SymInt[3]", "int[]"]
DEFAULTS = {
    "int": ["0", "-3", "20"],
    "SymInt": ["1"],
    "float": ["1", "0.5", "-2.", "1e-9", "1.5e20", "1e-05"],
    "bool": ["True", "False"],
    "int[2]": ["1", "[2, -1]", "[0,3]"],
    "SymInt[3]": ["2", "[1, 2, 3]"],
    "int[]": ["[]", "[4]", "[1, 2, 3]"],
}
NOISE = [*"()[]?=*,.- ", "->", "None", "Tensor", "str", "(a!)", "1", "x", "True"]


def random_schema(rng):
    parts, defaults = [], False
    for i in range(rng.randint(1, 6)):
        if "*" not in parts and rng.random() < 0.1:
            parts.append("*")
        kind, optional = rng.choice(TYPES), rng.random() < 0.3
        choices = ["None"] * optional + ([] if optional and "[" in kind else DEFAULTS.get(kind, []))
        defaults = (defaults and "*" not in parts) or rng.random() < 0.3
        if defaults and not choices:
            optional, choices = True, ["None"]
        default = f"={rng.choice(choices)}" if defaults else ""
        parts.append(f"{kind}{'?' * optional} a{i}{default}")
    returns = rng.choice(["Tensor", "(Tensor p, Tensor q)", "(Tensor, Tensor)", "(Tensor p)"])
    return f"({rng.choice([', ', ',', ' ,  ']).join(parts)}) -> {returns}"


def parse(text):
    return json.loads(macros("signature").parse_signature(text))


def facts(schema):
    return [
        (a.name, str(a.real_type), a.N, a.kwarg_only, a.has_default_value(), a.default_value)
        for a in schema.arguments
    ], len(schema.returns)


def assert_agrees(text):
    parsed = parse(text)
    op = {**parsed, "returns": [{"name": name} for name in parsed["returns"]]}
    rendered = macros("spell").signature(op)
    assert facts(torch._C.parse_schema(f"f{rendered}")) == facts(torch._C.parse_schema(f"f{text}"))


def test_valid_schemas_mean_what_they_mean_to_torch():
    rng = random.Random(0)
    for _ in range(400):
        assert_agrees(random_schema(rng))


def test_damaged_schemas_are_refused_or_agree():
    rng, accepted = random.Random(1), 0
    for _ in range(3000):
        text = random_schema(rng)
        at = rng.randrange(1, len(text))
        text = text[:at] + rng.choice(["", *NOISE]) + text[at + rng.randint(0, 2) :]
        try:
            parse(text)
        except Exception as error:
            assert str(error).startswith("signature: "), text
            continue
        accepted += 1
        try:
            assert_agrees(text)
        except (RuntimeError, IndexError, ValueError) as error:
            pytest.fail(f"torch refuses {text}: {error}")
    assert accepted > 100


@pytest.mark.parametrize(
    "text", ["ns::f(Tensor x)->Tensor", " f (\n Tensor  x\n)", "(Tensor x) -> (Tensor out)"]
)
def test_other_spellings_of_one_signature(text):
    assert parse(text) == parse("(Tensor x) -> Tensor")
