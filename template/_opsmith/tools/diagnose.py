"""Turns a compiler's report into the user's own line, the error, and what to write instead."""

import re
from pathlib import Path
from typing import NamedTuple

from repo import BUILD, ROOT, read_record

# A compiler's messages follow the command that failed, which is one very long line.
FAILURE = r"^FAILED: [^\n]*\n[^\n]*\n(.*?)^(?:\[\d+/\d+\]|ninja: )"
# As file:line from g++ and clang, and as file(line) or "line 7 of file" from nvcc.
PLACE = r"(?P<file>(?:/|\.\./)[^:(\n]*)[:(](?P<line>\d+)|at line (?P<at>\d+) of (?P<of>.*\S)"

NUMBER = r"(?:Plain|Dual|Load|Node|Shared)<"
REDUCTIONS = "(?:sum|mean|max|min|logsumexp|softmax|log_softmax)"
C_FUNCTIONS = "exp|log|sin|cos|tanh|sqrt|pow|fabs|fmax|fmin|floor|erf"


class Advice(NamedTuple):
    """It applies if `error` matches the compiler's message, and `line` the user's line."""

    text: str
    error: str = ""
    line: str = ""


# The first that applies is given.
ADVICE = [
    Advice("", error=r"static assertion failed|static_assert"),  # the message says it all
    Advice("Mark that function OP_FN, so that it runs on the GPU too.", error="__host__ function"),
    Advice(
        "The two sides of ?: are different expressions. Write where(condition, a, b).",
        error=r"operands to .\?:|operand types are incompatible|incompatible operand",
        line=r"\?",
    ),
    Advice(
        "Opsmith has a function of this name. Declare yours inside namespace OP_NAMESPACE.",
        error=r"\b(?:border|flattened)\W+ is ambiguous",
    ),
    Advice(
        "Write flattened(start, H, W, y, x), with whole numbers for the start and the sizes.",
        error=r"matching function for call to .flattened",
    ),
    Advice(
        "border() and flattened() go around a whole coordinate, as in sample(n, border(y + 1)).",
        error=r"\b(?:Border|Flattened)<",
    ),
    Advice(
        "Write op.position and op.length with no brackets.", line=r"op\.(?:position|length)\(\)"
    ),
    Advice(
        "A reduction takes one term. `along`, in answers.yml, names its dimensions.",
        error=rf"\bRow<.*::{REDUCTIONS}\b|\bSite\b",
    ),
    Advice(
        "An argument has this name too. In a rowwise op, reach the row's as in op.row().max(x).",
        error="no match for call|call of an object|does not provide a call",
        line=rf"op\.{REDUCTIONS}\(",
    ),
    Advice(
        "A rowwise op reduces over its row as in op.mean(x). A scan has only op.sum(vector), and "
        "the other patterns have no such call.",
        error=rf"\b{REDUCTIONS}\W.*(?:not declared|undefined)"
        rf"|no (?:member|arguments).*\b{REDUCTIONS}\b",
    ),
    Advice(
        "A vector cannot be indexed. Write maths on the whole of it, or give each part a state.",
        error=r"(?:operator ?.?\[\]|subscript).*Component<|Component<.*subscript",
    ),
    Advice("Index a tensor with round brackets: op.x(n, c).", error=r"operator ?.?\[\]|subscript"),
    Advice(
        "An index has no gradient. Write Index(detach(floor(x))), or use sample().",
        error=rf"{NUMBER}.* to .?(?:[\w:]*Index|int|long int)\b",
    ),
    Advice("Name the loop's size in answers.yml, as in `sum_over: C`.", error="member.*sum_over"),
    Advice("Write pow(x, p) for a power, and remainder(x, y) for %.", error=r"operator ?.?[\^%]"),
    Advice("Write pow(x, p) for a power.", error=r"unary .\*.|operator ?.?\*", line=r"\*\*"),
    Advice(
        "C's functions know no gradients. Drop the std:: or the f: exp(x), abs(x), max(a, b).",
        error=rf"(?:matching function|overloaded function|convert|conversion).*{NUMBER}",
        line=rf"\b(?:(?:std|at|torch)::\w+|(?:{C_FUNCTIONS})f|fabs|fmax|fmin)\(",
    ),
    Advice(
        "A kernel's numbers have no methods. Write exp(x) for x.exp().",
        error=rf"(?:struct|class) .?[\w:]*{NUMBER}.*no member|no member named.*{NUMBER}",
    ),
    Advice(
        "A tensor has op.x(i, j), padded, sample, contains and size(dim). A size is op.N.",
        error=r"Input<.*no member|no member named.*Input<|Bounds<.*size",
    ),
    Advice(
        "`op` has the names in answers.yml. After changing those, run `make regen`.",
        error="no member",
        line=r"op\.",
    ),
    Advice(
        "This argument may be None. Write *op.x inside `if (op.x)`, or op.x.value_or(0).",
        error="Optional<",
    ),
    Advice(
        "This is a whole tensor. Give an index for each dimension: op.x(n, c).",
        error="Input<",
    ),
    Advice(
        "An output can only be added to, and not read. Put the function in each term, or declare "
        "`sums` in answers.yml and apply it in finish().",
        error=r"\b(?:Extreme)?Target<|OwnElement<|OwnExtreme<|Unwritable<",
    ),
    Advice(
        "This is a number, not a tensor. Give all indices at once, or none in a pointwise op.",
        error=r"no match for call|call of an object|does not provide a call",
    ),
    Advice(
        "Inputs cannot be changed. Copy one to a local variable, or set an output.",
        error=r"read-only|discards qualifiers|modifiable lvalue|object type is: const",
    ),
    Advice(
        "A value that has a gradient cannot be kept in another type. Give each value a variable of "
        "its own, declared `auto`. A gather cannot keep a running value: add each term to op.out, "
        "or declare the output max and write op.out.max(term).",
        error=rf"(?:conver|operator ?.?=|assign).*{NUMBER}|{NUMBER}.*conver",
    ),
    Advice(
        "Declare a local variable as `auto`. In a gather, op.real(0) makes a constant.",
        error=r"\b(?:Real|T|scalar_t)\b.*(?:not declared|undefined|not name a type)",
    ),
    Advice(
        "Arguments and sizes are members of `op`, as in op.N. The functions are listed in "
        "_opsmith/docs/maths.md.",
        error=r"not declared|is undefined|undeclared|no arguments to",
    ),
]


def users_line(report: str) -> tuple[Path, int] | None:
    """The innermost place under ops/ that the report names."""
    for found in re.finditer(PLACE, report):
        path = BUILD / "objects" / (found["file"] or found["of"])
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
    error = re.search(
        r"^.*?\berror(?: #[\w-]+)?: (.*(?:\n +(?:operand|argument|object) type.*)*)",
        report,
        re.MULTILINE,
    )
    if not error:
        return None
    message = " ".join(error[1].split())
    place = users_line(error[0]) or users_line(report)
    if not place:
        return without_templates(message) if "static assertion" in message else None
    path, number = place
    line = "".join(path.read_text(errors="replace").splitlines()[number - 1 : number]).strip()
    rows = (row for row in ADVICE if re.search(row.error, message) and re.search(row.line, line))
    # The advice is for kernels whose derivatives are derived.
    is_derived = path.name == "kernel.h" and path.parent.name in read_record()["derived"]
    advice = next((row.text for row in rows), "") if is_derived else ""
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
