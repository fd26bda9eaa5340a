"""An op under test: its interfaces, its reference, and inputs for both."""

import functools
import importlib
import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from .scalars import scalar_values

ROOT = Path(__file__).resolve().parents[2]


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def random_tensor(shape, spec):
    """Normal values, or whole numbers from 0 to 3."""
    if spec.is_floating:
        return torch.randn(shape, dtype=torch.float64)
    return torch.randint(0, 2 if spec.element == "bool" else 4, shape)


class Subject:
    """A case is a dict of scalars, of None for absent tensors, and of sizes or pointwise shapes."""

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
        self._user = runpy.run_path(str(ROOT / "ops" / name / "reference.py"))
        self.plain_reference = self._user["reference"]
        self._check_reference()
        self.compilable = self._user.get("compilable", self.plain_reference)
        self.peers = self._user.get("PEERS", {})
        self.own_cases = self._user.get("CASES", [])
        family = "pointwise" if self.op.pattern == "pointwise" else "shaped"
        self._defaults = importlib.import_module(f".{family}_cases", __package__)
        self.size_names = list(getattr(self.op, "bound", ()))
        own_sources = any((ROOT / "ops" / name / file).exists() for file in ("cpu.cpp", "cuda.cu"))
        self.has_fast_path = own_sources and self.op.pattern in ("gather", "scatter")

    def _check_reference(self):
        """Otherwise every test would fail in the same way."""
        names = [argument.name for argument in self.schema.arguments]
        try:
            inspect.signature(self.plain_reference).bind(**dict.fromkeys(names))
        except TypeError:
            wanted = f"def reference({', '.join(names)}):"
            pytest.exit(f"ops/{self.op.name}/reference.py should have `{wanted}`", returncode=1)

    @functools.cached_property
    def cases(self):
        """The first is small and ordinary: the slow checks use it."""
        return [*self._defaults.test_cases(self), *self.own_cases]

    @property
    def layout_cases(self):
        return self._defaults.layout_cases(self)

    @property
    def benchmarks(self):
        return self._user.get("BENCHMARKS") or self._defaults.benchmark_cases(self)

    def scalars_of(self, case):
        """Every scalar argument, with an int for an `int[N]` repeated as the dispatcher does."""
        values = {name: case.get(name, default) for name, default in self.scalars.items()}
        for argument in self.schema.arguments:
            if argument.N and isinstance(values[argument.name], int):
                values[argument.name] = [values[argument.name]] * argument.N
        return values

    def numel(self, case):
        shapes = self._defaults.shapes(self, case).values()
        return sum(torch.Size(shape).numel() for shape in shapes if shape is not None)

    def has_images(self, case):
        return any(
            len(shape or ()) in (4, 5) for shape in self._defaults.shapes(self, case).values()
        )

    def unknown_keys(self, case):
        known = {argument.name for argument in self.schema.arguments} | self._defaults.keys(self)
        return [key for key in case if key not in known]

    def arguments(self, case, dtype, device, with_nan=None):
        """Every argument by name, in the schema's order, with the same values on every run."""
        shapes = self._defaults.shapes(self, case)
        if unknown := self.unknown_keys(case):
            raise KeyError(
                f"{self.op.name} has no argument or size {unknown[0]}, as in the case {case}"
            )
        values = SimpleNamespace(**self.scalars_of(case))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            for spec in self.op.inputs:
                shape = shapes[spec.name]
                setattr(values, spec.name, None if shape is None else random_tensor(shape, spec))
            if with_nan and (x := getattr(values, with_nan)) is not None:
                x.view(-1)[x.numel() // 2] = float("nan")
            if "adjust" in self._user:
                self._user["adjust"](values)
        named = {
            argument.name: getattr(values, argument.name) for argument in self.schema.arguments
        }
        for spec in self.op.inputs:
            if named[spec.name] is not None:
                named[spec.name] = named[spec.name].to(device, spec.dtype(dtype)).contiguous()
        return named

    def through_module(self, **arguments):
        return self.module(**{name: arguments.pop(name) for name in self.scalars})(**arguments)

    def reference(self, **arguments):
        outputs = as_tuple(self.plain_reference(**arguments))
        if len(outputs) != len(self.op.returns):
            names = [spec.name for spec in self.op.returns]
            raise AssertionError(f"reference() should return {names}, got {len(outputs)} values")
        return outputs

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
