"""An op under test: its interfaces, its reference, and inputs for both."""

import contextlib
import functools
import importlib
import inspect
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from . import broadcast_cases, crashes, row_cases, shaped_cases
from .calls import as_tuple, describe, tensors_of
from .cost import cost
from .scalars import scalar_values

ROOT = Path(__file__).resolve().parents[2]


def random_tensor(shape, spec):
    """Normal values, or whole numbers from 0 to 3."""
    if spec.is_floating:
        return torch.randn(shape, dtype=torch.float64)
    return torch.randint(0, 2 if spec.element == "bool" else 4, shape)


@contextlib.contextmanager
def seeded(seed):
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Subject:
    """A case is a dict of scalars, of sizes or broadcast shapes, and of tensors or None."""

    def __init__(self, package, name):
        module = importlib.import_module(f"{package}._ops._{name}")
        class_name = "".join(word.capitalize() for word in name.split("_"))
        self.op = module.DECLARATION
        self.function = getattr(module, name)
        self.module = getattr(module, class_name)
        self.autograd_function = getattr(module, f"{class_name}Function")
        self.overload = getattr(getattr(torch.ops, package), name).default
        self.schema = self.overload._schema
        self.differentiable = [spec.name for spec in self.op.inputs if spec.differentiable]
        self.scalars = scalar_values(self.schema, varied=False)
        self.is_shaped = hasattr(self.op, "bound")
        self.size_names = list(self.op.bound) if self.is_shaped else []
        self.has_rows = hasattr(self.op, "along")
        broadcasting = row_cases if self.has_rows else broadcast_cases
        self._family = shaped_cases if self.is_shaped else broadcasting

        self.folder = ROOT / "ops" / name
        sources = [path for name in ("cpu.cpp", "cuda.cu") for path in self.folder.glob(name)]
        self.has_fast_path = bool(sources) and any(
            re.search(rb"\bfast_(forward|backward)\b", path.read_bytes())
            for path in self.folder.rglob("*.*")
            if path.suffix in (".h", ".cuh", ".cpp", ".cu")
        )
        self._user = runpy.run_path(str(self.folder / "reference.py"))
        self.plain_reference = self._user["reference"]
        self._check_reference()
        self.compilable = self._user.get("compilable", self.plain_reference)
        self.peers = self._user.get("PEERS", {})
        self.own_cases = self._user.get("CASES", [])
        self.draws_cases = not self._user.get("ONLY_CASES", False)
        self.builds_cases = "build_case" in self._user
        if not (self.draws_cases or self.own_cases):
            self._stop("sets ONLY_CASES, so it should have CASES")

    def _stop(self, problem):
        """Otherwise every test would fail in the same way."""
        pytest.exit(f"ops/{self.op.name}/reference.py {problem}", returncode=1)

    def _check_reference(self):
        names = [argument.name for argument in self.schema.arguments]
        try:
            inspect.signature(self.plain_reference).bind(**dict.fromkeys(names))
        except TypeError:
            self._stop(f"should have `def reference({', '.join(names)}):`")

    @functools.cached_property
    def first_case(self):
        """Small and ordinary. Most checks use this one alone."""
        first = self._family.first_case(self) if self.draws_cases else self.own_cases[0]
        if first is None:
            self._stop("should have a case in CASES that gives every size: no small sizes suit")
        return first

    @functools.cached_property
    def cases(self):
        if not self.draws_cases:
            return self.own_cases
        return [self.first_case, *self._family.more_cases(self), *self.own_cases]

    @property
    def layout_cases(self):
        if not self.draws_cases or tensors_of(self.first_case):
            return [self.first_case]
        return [case for case in self._family.layout_cases(self) if self.allows(case)]

    @property
    def benchmarks(self):
        if not self.draws_cases:
            return self._user.get("BENCHMARKS") or [max(self.cases, key=self.numel)]
        return self._user.get("BENCHMARKS") or self._family.benchmark_cases(self)

    def with_batch(self, size):
        """Cases like the first, each with another dimension `size` long."""
        if not self.draws_cases or tensors_of(self.first_case):
            return []
        return [c if self.allows(c) else None for c in self._family.with_batch(self, size)]

    @functools.cached_property
    def built(self):
        """The inputs whose values reference.py gives, in some case."""
        cases = [self.complete(self.first_case), *self.own_cases]
        return {name for case in cases for name in tensors_of(case)}

    def scalars_of(self, case):
        """Every scalar argument, with an int for an `int[N]` repeated as the dispatcher does."""
        values = {name: case.get(name, default) for name, default in self.scalars.items()}
        for argument in self.schema.arguments:
            if argument.N and isinstance(values[argument.name], int):
                values[argument.name] = [values[argument.name]] * argument.N
        return values

    def complete(self, case):
        """The case with what build_case() makes of it, or None if that declines it."""
        if not self.builds_cases or tensors_of(case):
            return case
        given = {**self._family.filled(self, case), **self.scalars_of(case)}
        with seeded(1):
            built = self._user["build_case"](SimpleNamespace(**given))
        absent = {name: None for name, value in case.items() if value is None}
        return None if built is None else {**case, **built, **absent}

    def allows(self, case):
        """Whether the declaration and build_case() both take a case that the harness made."""
        if not self._family.is_valid(self, case):
            return False
        whole = self.complete(case)
        return whole is case or (whole is not None and self._family.is_valid(self, whole))

    def affords(self, case):
        return cost(self, case) <= 1

    def shapes(self, case):
        return self._family.shapes(self, self.complete(case) or case)

    def numel(self, case):
        shapes = self.shapes(case).values()
        return sum(torch.Size(shape).numel() for shape in shapes if shape is not None)

    def has_images(self, case):
        return any(len(shape or ()) in (4, 5) for shape in self.shapes(case).values())

    def unknown_keys(self, case):
        known = {argument.name for argument in self.schema.arguments} | self._family.keys(self)
        return [key for key in case if key not in known]

    def arguments(self, case, dtype, device, edit=None):
        """Every argument by name, in the schema's order, with the same values on every run.

        `edit(name, x)` replaces each random tensor. adjust() comes after it, so the result is
        still in the op's domain. Neither reaches a tensor that the case gives.
        """
        crashes.note_case(f"{describe(case)} in {dtype} on {device}")
        whole = self.complete(case)
        if whole is None:
            raise ValueError(f"build_case() declines the case {describe(case)}")
        if unknown := self.unknown_keys(whole):
            raise KeyError(
                f"{self.op.name} has no argument or size {unknown[0]}, "
                f"as in the case {describe(whole)}"
            )
        shapes, given = self._family.shapes(self, whole), tensors_of(whole)
        values = SimpleNamespace(**self.scalars_of(whole))
        with seeded(0):
            for spec in self.op.inputs:
                x = None
                if spec.name in given:
                    x = given[spec.name].detach().to(torch.get_default_device(), copy=True)
                    x = x.double() if spec.is_floating else x
                elif shapes[spec.name] is not None:
                    x = random_tensor(shapes[spec.name], spec)
                    x = edit(spec.name, x) if edit else x
                setattr(values, spec.name, x)
            if "adjust" in self._user:
                self._user["adjust"](values)
        named = {
            argument.name: getattr(values, argument.name) for argument in self.schema.arguments
        }
        for spec in self.op.inputs:
            x = given[spec.name].detach().clone() if spec.name in given else named[spec.name]
            named[spec.name] = None if x is None else x.to(device, spec.dtype(dtype)).contiguous()
        return named

    def through_module(self, **arguments):
        return self.module(**{name: arguments.pop(name) for name in self.scalars})(**arguments)

    def for_reference(self, arguments):
        """The arguments as the docs promise them to reference.py."""
        if self.has_rows and self.draws_cases and not self.builds_cases:
            return arguments | row_cases.broadcast(self, arguments)
        return arguments

    def _reference_values(self, arguments):
        outputs = as_tuple(self.plain_reference(**self.for_reference(arguments)))
        if len(outputs) != len(self.op.returns):
            names = [spec.name for spec in self.op.returns]
            raise AssertionError(f"reference() should return {names}, got {len(outputs)} values")
        return outputs

    @functools.cached_property
    def borrows_gradients(self):
        """Whether autograd cannot follow the user's reference. If so, reference() has its values
        and the op's own gradients, which finite differences then check."""
        arguments = self.arguments(self.first_case, torch.float64, "cpu")
        call, leaves = self.closure(self.with_grad(arguments), self.plain_reference)
        if not leaves:
            return False
        self._reference_values(arguments)  # an error here is not about derivatives
        try:
            torch.autograd.grad(sum(y.sum() for y in call(*leaves)), leaves, allow_unused=True)
        except RuntimeError:
            return True
        return False

    def reference(self, **arguments):
        records = any(x.requires_grad for x in tensors_of(arguments).values())
        if not (records and self.borrows_gradients):
            return self._reference_values(arguments)
        detached = {name: x.detach() for name, x in tensors_of(arguments).items()}
        widest = {
            spec.name: arguments[spec.name].to(spec.dtype(self.op.dtypes[-1]))
            for spec in self.op.inputs
            if arguments[spec.name] is not None
        }
        values = self._reference_values(arguments | detached)
        own = as_tuple(self.function(**arguments | widest))
        return tuple(
            value + (y - y.detach()).nan_to_num() if y.requires_grad else value
            for value, y in zip(values, own, strict=True)
        )

    def with_grad(self, arguments, names=None):
        """The arguments, with fresh leaves for `names`: by default, every differentiable input."""
        names = self.differentiable if names is None else names
        return {
            name: x.detach().requires_grad_() if name in names and x is not None else x
            for name, x in arguments.items()
        }

    def closure(self, arguments, function=None):
        """The op as a function of its differentiable inputs and outputs alone, and those inputs."""
        names = [name for name in self.differentiable if arguments[name] is not None]

        def call(*tensors):
            changed = dict(zip(names, tensors, strict=True))
            outputs = as_tuple((function or self.function)(**{**arguments, **changed}))
            pairs = zip(outputs, self.op.returns, strict=True)
            return tuple(y for y, spec in pairs if spec.differentiable)

        return call, tuple(arguments[name] for name in names)


@functools.cache
def load_subject(package, name):
    return Subject(package, name)
