"""Every expression that the grammar accepts means the same in C++ and in Python."""

import importlib
import json
import random
import re

from rendering import ROOT, macros, run

SIZES, NUMBERS = ["A", "B"], ["n", "s[0]", "s[1]"]
TOKENS = [*SIZES, *NUMBERS, *"+ - * // % ( ) , min cdiv < == and or 2".split()]


def arithmetic(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([*SIZES, *NUMBERS, "0", "1", "2", "7"])
    a, b = arithmetic(rng, depth - 1), arithmetic(rng, depth - 1)
    call = f"{rng.choice(['min', 'max', 'cdiv'])}({a}, {b})"
    pair = f"{a} {rng.choice(['+', '-', '*', '//', '%'])} {b}"
    return rng.choice([pair, pair, f"({pair})", f"-({a})", call])


def condition(rng, depth):
    if depth == 0 or rng.random() < 0.4:
        sign = rng.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"{arithmetic(rng, 2)} {sign} {arithmetic(rng, 2)}"
    pair = f"{condition(rng, depth - 1)} {rng.choice(['and', 'or'])} {condition(rng, depth - 1)}"
    return rng.choice([pair, f"({pair})"])


def accepted_expressions(rng):
    """Well-formed ones, and those that the parser still accepts after a token is changed."""
    for i in range(2500):
        is_condition = i % 2 == 1
        source = condition(rng, 2) if is_condition else arithmetic(rng, 4)
        if damaged := i >= 300:
            tokens = re.findall(r"\w+(?:\[\d])?|//|[<>=!]=|\S", source)
            at = rng.randrange(len(tokens))
            tokens[at : at + rng.randint(0, 1)] = rng.sample(TOKENS, rng.randint(0, 1))
            if (source := " ".join(tokens)).replace(" ", "") == "" or rng.random() < 0.5:
                continue
        try:
            parse = macros("expression").parse_expression
            yield source, json.loads(parse(source, SIZES, NUMBERS, "sizes", is_condition))
        except Exception as error:
            assert damaged and str(error).startswith("sizes: "), source


PROGRAM = """
#include <cstdio>
#include "opsmith/host/size.h"
using opsmith::detail::Size;
long long number(Size size) { return size.value(); }
long long number(bool truth) { return truth; }
#define SHOW(...) try { printf("%lld\\n", number(__VA_ARGS__)); } catch (...) { puts("error"); }
struct Params { opsmith::Index n, s[2]; };
void show_all(Size A, Size B, Params params) { EXPRESSIONS }
int main() { CALLS }
"""


def test_cpp_and_python_agree(package, tmp_path):
    rng = random.Random(0)
    expressions = list(accepted_expressions(rng))
    points = [
        [rng.randint(0, 12), rng.randint(0, 12), *rng.choices(range(-9, 10), k=3)]
        for _ in range(25)
    ]
    shows = "\n".join(f"SHOW({parsed['cpp']})" for _, parsed in expressions)
    calls = "".join("show_all(Size({}), Size({}), {{{}, {{{}, {}}}}});".format(*p) for p in points)
    (tmp_path / "main.cpp").write_text(
        PROGRAM.replace("EXPRESSIONS", shows).replace("CALLS", calls)
    )
    run(
        "c++",
        "-std=c++20",
        "-I",
        ROOT / "template/_opsmith/csrc",
        "main.cpp",
        "-o",
        "main",
        cwd=tmp_path,
    )
    printed = iter(run(tmp_path / "main").split())

    fake = importlib.import_module(f"{package('add_one').__name__}._opsmith.shaped").FUNCTIONS
    python = {"min": min, "max": max, "cdiv": lambda a, b: (a + b - (1 if b > 0 else -1)) // b}

    def value(text, names):
        try:
            return str(int(eval(text, names)))
        except ZeroDivisionError:
            return "error"

    for a, b, n, *s in points:
        known = {"A": a, "B": b, "n": n, "s": s}
        for source, parsed in expressions:
            expected = value(source, python | known)
            assert next(printed) == value(parsed["text"], fake | known) == expected, (source, known)
    assert len(expressions) > 400
