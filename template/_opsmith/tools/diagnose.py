"""Turns a compiler's report into the user's own line, the error, and what to write instead."""

import re
from pathlib import Path

from repo import ROOT, read_record

# A compiler's messages follow the command that failed, which is one very long line.
FAILURE = r"^FAILED: [^\n]*\n[^\n]*\n(.*?)^(?:\[\d+/\d+\]|ninja: )"
# As file:line from g++ and clang, and as file(line) or "line 7 of file" from nvcc.
PLACE = r"(?P<file>(?:/|ops/)[^:(\n]*)[:(](?P<line>\d+)|at line (?P<at>\d+) of (?P<of>.*\S)"

NUMBER = r"(?:Plain|Dual|Load|Node|Shared)<"
LOCAL_VARIABLE = (
    "A value that has a gradient cannot be kept in another type. Give each value a variable of its "
    "own, declared `auto`. A gather cannot keep a running value: add each term to op.out, or write "
    "a maximum as a custom op."
)
# The first row applies whose patterns both match: one the error, and one the user's line.
ADVICE = [
    (r"static assertion failed|static_assert", "", ""),  # the message says it all
    (r"__host__ function", "", "Mark that function OP_FN, so that it runs on the GPU too."),
    (r"\boperands to .\?:|operand types are incompatible|incompatible operand", r"\?",
     "The two sides of ?: are different expressions. Write where(condition, a, b)."),
    (r"operator ?.?\[\]|subscript", r"\[", "Index a tensor with round brackets: op.x(n, c)."),
    (r"Target<|OwnElement<", "",
     "An output can only be added to, and not read. Put the function in each term, or apply it "
     "to the op's result in Python."),
    (r"operator ?.?[\^%]|operator .[\^%]. ", "", "Write pow(x, p) for a power, and remainder(x, y) for %."),
    (r"unary .\*.|operator ?.?\*", r"\*\*", "Write pow(x, p) for a power, or square(x)."),
    ("", r"\b(?:std|at|torch)::\w+\(|\b(?:exp|log|sin|cos|tanh|sqrt|pow|fabs|fmax|fmin|floor|erf)f\(|\bf(?:abs|max|min)\(",
     "C's functions know no gradients. Drop the std:: or the f: exp(x), abs(x), max(a, b)."),
    (rf"(?:struct|class) .?[\w:]*{NUMBER}.*no member|no member named.*{NUMBER}", "",
     "A kernel's numbers have no methods. Write exp(x) for x.exp()."),
    (r"Input<.*no member|no member named.*Input<|Bounds<.*size", "",
     "A tensor has op.x(i, j), padded, sample, contains and size(dim). Sizes are op.N and so on."),
    (r"no member", r"op\.", "`op` has the names in answers.yml. After changing those, run `make regen`."),
    (r"Optional<", "", "This argument may be None. Write *op.x inside `if (op.x)`, or op.x.value_or(0)."),
    (r"no match for call|call of an object|does not provide a call", "",
     "This is a number, not a tensor. Give all indices at once, op.x(n, c), or none in a pointwise op."),
    (r"Input<", "", "This is a whole tensor. Give an index for each dimension: op.x(n, c)."),
    (r"read-only|discards qualifiers|modifiable lvalue|object type is: const", "",
     "Inputs cannot be changed. Copy one to a local variable, or set an output."),
    (rf"(?:conver|operator ?.?=|assign).*{NUMBER}|{NUMBER}.*conver", "", LOCAL_VARIABLE),
    (r"\b(?:Real|T|scalar_t)\b.*(?:not declared|undefined|not name a type)|identifier .(?:Real|T|scalar_t).", "",
     "Declare a local variable as `auto`. In a gather, op.real(0) makes a constant."),
    (r"not declared|is undefined|undeclared|no arguments to", "",
     "Arguments and sizes are members of `op`, as in op.N. _opsmith/docs/maths.md lists the functions."),
]  # fmt: skip


def users_line(report: str) -> tuple[Path, int] | None:
    """The innermost place under ops/ that the report names."""
    for found in re.finditer(PLACE, report):
        path = ROOT / (found["file"] or found["of"])
        if path.resolve().is_relative_to(ROOT / "ops") and path.is_file():
            return path.resolve(), int(found["line"] or found["at"])
    return None


def without_templates(text: str) -> str:
    text = re.sub(r" \{aka .*?\}| \[with .*|opsmith::(?:\w+::)*", "", text)
    while (shorter := re.sub(r"(?<=\w)<[^<>]*>", "", text)) != text:
        text = shorter
    return text


def explain(report: str) -> str | None:
    """None unless the error stems from a file under ops/."""
    # nvcc goes on with indented lines, until it quotes the source.
    error = re.search(r"^.*?\berror(?: #[\w-]+)?: (.*(?:\n +(?:operand|argument|object) type.*)*)", report, re.MULTILINE)
    if not error:
        return None
    message = " ".join(error[1].split())
    place = users_line(error[0]) or users_line(report)
    if not place:
        return without_templates(message) if "static assertion" in message else None
    path, number = place
    line = "".join(path.read_text(errors="replace").splitlines()[number - 1 : number]).strip()
    rows = (row for row in ADVICE if re.search(row[0], message) and re.search(row[1], line))
    # The advice is for kernels whose derivatives are derived.
    is_derived = path.name == "kernel.h" and path.parent.name in read_record()["derived"]
    advice = next((row[2] for row in rows), "") if is_derived else ""
    heading = f"{path.relative_to(ROOT)}:{number}: error: {without_templates(message)[:400]}"
    return "\n".join(filter(None, [heading, f"    {line}", advice]))


def summarise(log: str) -> str:
    """What to show of a failed build's output."""
    reports = re.findall(FAILURE, log, re.DOTALL | re.MULTILINE)
    # The host compiler's messages name more of the types than nvcc's.
    for report in sorted(reports, key=lambda report: "): error" in report):
        if explained := explain(report):
            return f"{explained}\nThe compiler's own report is in build/log.txt."
    configuring = re.findall(r"^(CMake Error.*?)^-- Configuring", log, re.DOTALL | re.MULTILINE)
    first: str = next(iter(reports + configuring), log)
    return first.rstrip()
