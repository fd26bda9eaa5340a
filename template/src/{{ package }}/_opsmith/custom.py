"""A custom op's derivatives: its backward kernel, and what ops/<op>/derivatives.py adds."""

import functools
import sys
from collections.abc import Mapping, Sequence
from types import CodeType, ModuleType
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._python_dispatch import _disable_current_modes

from .declaration import BaseDeclaration, Results, TensorSpec
from .layout import device_of
from .library import BUILT, PACKAGE
from .operator import BaseOp, FirstOrder


class _Untracked(torch.autograd.Function):
    """Ties a saved output that has no gradient to the inputs, so that differentiating a formula
    which uses it raises, rather than treating it as a constant."""

    generate_vmap_rule = True

    @staticmethod
    def forward(message: str, saved: Tensor, *inputs: Tensor) -> Tensor:
        return saved.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.message = inputs[0]

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> NoReturn:
        raise NotImplementedError(ctx.message)

    jvp = backward


class _Arguments:
    """What a hook gets. A value given as a partial is made only if the hook reads it."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def __getattr__(self, name: str) -> Any:
        if name not in self._values:
            raise AttributeError(f"op has no {name}. It has {', '.join(self._values)}.")
        value = self._values[name]
        return value() if isinstance(value, functools.partial) else value


class Op(BaseOp):
    def __init__(self, declaration: BaseDeclaration) -> None:
        super().__init__(declaration)
        self._name = declaration.name
        self._saved = [spec for spec in declaration.outputs if spec.saved]
        self._hooks: Mapping[str, Any] = {}
        path = BUILT / f"_{self._name}_derivatives.py"
        if path.exists():
            code = compile(path.read_bytes(), path, "exec")
            self.forward.on_next_call = functools.partial(self._load_hooks, code)

    def register_derivatives(self) -> None:
        self.add_kernel("backward", BackwardRule(self, len(self._saved) + len(self.y)))

    def _load_hooks(self, code: CodeType) -> None:
        """The file may import the op, so it runs no sooner than the op's first call. Backward would
        be too late: compiled autograd cannot trace an import."""
        module = ModuleType(f"{PACKAGE}._{self._name}_derivatives")
        module.__package__, module.__file__ = PACKAGE, code.co_filename
        sys.modules[module.__name__] = module
        load, self.forward.on_next_call = self.forward.on_next_call, None
        try:
            with _disable_current_modes(), torch.inference_mode(False):
                exec(code, vars(module))
        except BaseException:
            self.forward.on_next_call = load
            raise
        self._hooks = vars(module)

    def refuse(self, what: str, hook: str) -> NoReturn:
        raise NotImplementedError(
            f"{self._name} has no {what}. Define {hook}(op) in ops/{self._name}/derivatives.py."
        )

    def _named(self, arguments: Sequence[Any], saved: Results) -> dict[str, Any]:
        named = dict(zip(self.forward.names, arguments, strict=True))
        inputs = [x for x in self.of_inputs(arguments) if x is not None]
        for spec, y in zip(self._saved, saved, strict=True):
            message = (
                f"{self._name} has no derivative of this order: derivatives.py uses {spec.name}, "
                "which has no gradient. Compute it from the inputs there."
            )
            untracked = spec.is_floating and not spec.differentiable
            tied = functools.partial(_Untracked.apply, message, y, *inputs)
            named[spec.name] = tied if untracked else y
        return named

    def _run(
        self, hook: str, named: Mapping[str, Any], wanted: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Checks what the hook returns. `wanted` holds the shape for each key that it must set."""
        results = self._hooks[hook](_Arguments(named))
        where = f"{self._name}: {hook}() in derivatives.py should return"
        if not isinstance(results, dict) or not wanted.keys() <= results.keys():
            raise RuntimeError(f"{where} a dict with the keys {list(wanted)}")
        for key, shape in wanted.items():
            if results[key] is not None and results[key].shape != shape:
                got = list(results[key].shape)
                raise RuntimeError(f"{where} shape {list(shape)} for {key}, got {got}")
        return {key: results[key] for key in wanted}

    def _or_zeros(
        self,
        named: Mapping[str, Any],
        prefix: str,
        specs: Sequence[TensorSpec],
        given: Sequence[Any],
    ) -> dict[str, Any]:
        """Hooks get zeros for a gradient or tangent that is absent, unless its input is None."""
        filled = {prefix + spec.name: x for spec, x in zip(specs, given, strict=True)}
        for spec in specs:
            if filled[prefix + spec.name] is None and spec in self.x:
                x = named[spec.name]
                filled[prefix + spec.name] = None if x is None else torch.zeros_like(x)
            elif filled[prefix + spec.name] is None:
                form = self.declaration.forms(named)[spec.name]
                filled[prefix + spec.name] = form.new(device_of(named.values())).zero_()
        return filled

    def backward(
        self, arguments: Sequence[Any], saved: Results, grads: Sequence[Any], needs: Sequence[bool]
    ) -> Results:
        if "backward" not in self._hooks:
            return self.kernels["backward"](*arguments, *saved, *grads, *needs)
        named = self._named(arguments, saved)
        needed = dict(zip((spec.name for spec in self.x), needs, strict=True))
        named |= self._or_zeros(named, "grad_", self.y, grads)
        named |= {f"needs_{name}": need for name, need in needed.items()}
        wanted = {f"grad_{name}": named[name].shape for name, need in needed.items() if need}
        results = self._run("backward", named, wanted)
        return tuple(results.get(f"grad_{name}") for name in needed)

    def jvp(self, arguments: Sequence[Any], saved: Results, tangents: Sequence[Any]) -> Results:
        if "jvp" not in self._hooks:
            self.refuse("forward-mode derivative", "jvp")
        # Forward mode is off in here. An outer one must see the formula, but this one must not.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [
                torch._unpack_dual(x, 0)[0]
                if isinstance(x, Tensor) and x.is_floating_point()
                else x
                for x in arguments
            ]
            named = self._named(primals, saved)
            named |= self._or_zeros(named, "tangent_", self.x, tangents)
            shapes = self.declaration.forms(named)
            wanted = {f"tangent_{spec.name}": tuple(shapes[spec.name].shape) for spec in self.y}
            return tuple(self._run("jvp", named, wanted).values())

    def second_gradients(
        self, arguments: Sequence[Any], seeds: Sequence[Any], dots: Results, needs: Sequence[bool]
    ) -> Results:
        """The gradients of the backward kernel, for the op's arguments and then for `seeds`."""
        if "double_backward" not in self._hooks:
            self.refuse("second derivative", "double_backward")
        count = len(self._saved)
        named = self._named(arguments, tuple(seeds[:count]))
        named |= self._or_zeros(named, "grad_", self.y, seeds[count:])
        named |= self._or_zeros(named, "grad_grad_", self.x, dots)
        # The hook accounts for the saved outputs through the inputs, so they get no gradient.
        names = [*self.forward.names, *[""] * count, *(f"grad_{spec.name}" for spec in self.y)]
        sources = {spec.name for spec in self.x} | set(names[self.arity + count :])
        pairs = zip(names, needs, strict=False)
        wanted = {
            f"grad_{name}": named[name].shape for name, need in pairs if need and name in sources
        }
        results = self._run("double_backward", named, wanted)
        return tuple(results.get(f"grad_{name}") for name in names)


class BackwardRule(FirstOrder[Op]):
    def backward(self, ctx: Any, *dots: Tensor | None) -> Results:
        arguments, seeds, needs = self.restore(ctx)
        results = self.op.second_gradients(arguments, seeds, dots, ctx.needs_input_grad)
        return *results, *[None] * len(needs)

    def jvp(self, ctx: Any, *tangents: Any) -> NoReturn:
        self.op.refuse("forward-mode derivative of its backward kernel", "backward")
