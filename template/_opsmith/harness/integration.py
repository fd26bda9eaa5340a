"""What is checked for every op against the rest of PyTorch, on each device."""

import copy
import io

import pytest
import torch

from .calls import ordinary, skip_without_gradients, tensors_of, unless_refused
from .compare import Mismatch, check, check_call, on_cpu, random_grads, results
from .layouts import INPUT_LAYOUTS
from .subject import as_tuple
from .transforms import TRANSFORMS, forward_mode, vmap_of_grad


class Model(torch.nn.Module):
    """The op's Module, with the tensors in a dict."""

    def __init__(self, subject, arguments):
        super().__init__()
        self.op = subject.module(**{name: arguments[name] for name in subject.scalars})

    def forward(self, tensors):
        return self.op(**tensors)


def without_scalars(subject, arguments):
    return {name: x for name, x in arguments.items() if name not in subject.scalars}


class IntegrationChecks:
    @pytest.mark.parametrize("transform", TRANSFORMS)
    def test_torch_func(self, subject, device, transform):
        skip_without_gradients(subject)
        if subject.op.dtypes[-1].itemsize < 4:
            pytest.skip("a chain of 16-bit results is too coarse to compare")
        arguments = ordinary(subject, device)

        def run(function, convert):
            return {transform.__name__: transform(*subject.closure(convert(arguments), function))()}

        try:
            run(subject.reference, lambda values: on_cpu(values, torch.float64))
        except RuntimeError as error:
            pytest.skip(f"the reference cannot do this: {str(error).splitlines()[0]}")
        with unless_refused(subject):
            check(subject, run, arguments, subject.op.dtypes[-1])

    def test_opcheck(self, subject, device):
        arguments = subject.with_grad(ordinary(subject, device))
        keywords = {a.name: arguments.pop(a.name) for a in subject.schema.arguments if a.kwarg_only}
        torch.library.opcheck(subject.overload, tuple(arguments.values()), keywords)

    @pytest.mark.parametrize("layout", INPUT_LAYOUTS)
    def test_fake_kernel_has_the_real_strides(self, subject, device, layout):
        def geometry(x):
            strides = [stride for stride, size in zip(x.stride(), x.shape, strict=True) if size > 1]
            return x.shape, x.dtype, strides

        def meta(x):
            if not isinstance(x, torch.Tensor):
                return x
            return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")

        for case in subject.layout_cases:
            arguments = subject.arguments(case, subject.op.dtypes[0], device)
            for name, x in tensors_of(arguments).items():
                real = {**arguments, name: layout(x)}
                grads = random_grads(subject, real)
                found = results(subject, subject.function, real, grads)
                fakes = [{key: meta(x) for key, x in values.items()} for values in (real, grads)]
                for key, fake in results(subject, subject.function, *fakes).items():
                    assert geometry(fake) == geometry(found[key]), f"{key}, with {name} changed"

    def test_interfaces_agree(self, subject, device):
        def apply(**named):
            return subject.autograd_function.apply(*named.values())

        arguments = ordinary(subject, device)
        for function in (subject.through_module, apply, subject.overload):
            check_call(subject, arguments, subject.op.dtypes[-1], function=function)

    def test_side_stream_and_graph_replay(self, subject, cuda):
        """A kernel on the default stream, or one that waits for the host, fails to be captured."""
        dtype = subject.op.dtypes[-1]
        arguments = subject.arguments(subject.layout_cases[-1], dtype, cuda)
        grads = random_grads(subject, arguments)
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph):
                captured = results(subject, subject.function, arguments, grads)
        except RuntimeError as error:
            message = f"a launch uses the default stream, or waits for the GPU\n{error}"
            raise Mismatch(message) from None
        for x in captured.values():
            x.zero_()
        graph.replay()

        def run(function, convert):
            if function is subject.function:
                return captured
            return results(subject, function, convert(arguments), convert(grads))

        check(
            subject,
            run,
            arguments,
            dtype,
            "when replayed from a CUDA graph: a launch uses the default stream",
        )

    def test_on_a_device_that_is_not_current(self, subject, cuda):
        if torch.cuda.device_count() < 2:
            pytest.skip("this needs two GPUs")
        check_call(subject, ordinary(subject, "cuda:1"), subject.op.dtypes[-1])

    def test_inductor(self, subject, device):
        torch.compiler.reset()
        compiled = torch.compile(subject.function, fullgraph=True)
        dtype = subject.op.dtypes[-1]
        arguments = subject.arguments(subject.layout_cases[-1], dtype, device)
        check_call(subject, arguments, dtype, context="when compiled", function=compiled)
        with torch.inference_mode():
            pairs = zip(
                *(as_tuple(f(**arguments)) for f in (compiled, subject.function)), strict=True
            )
            for actual, expected in pairs:
                torch.testing.assert_close(actual, expected, equal_nan=True)

    def test_export_saved_and_loaded(self, subject, device):
        arguments, file = ordinary(subject, device), io.BytesIO()
        model = copy.deepcopy(Model(subject, arguments))
        torch.export.save(torch.export.export(model, (without_scalars(subject, arguments),)), file)
        loaded = torch.export.load(io.BytesIO(file.getvalue())).module()

        def function(**named):
            return loaded(without_scalars(subject, named))

        check_call(subject, arguments, subject.op.dtypes[-1], None, "when exported", function)

    @pytest.mark.parametrize("transform", [forward_mode, vmap_of_grad])
    def test_torch_func_inside_compile(self, subject, device, transform):
        skip_without_gradients(subject)
        call, inputs = subject.closure(ordinary(subject, device))
        with unless_refused(subject):
            expected = transform(call, inputs)()
        torch.compiler.reset()
        compiled = torch.compile(transform(call, inputs), fullgraph=True, backend="aot_eager")
        noise = 100 * torch.finfo(expected.dtype).eps * expected.nan_to_num(0, 0, 0).abs().max()
        torch.testing.assert_close(compiled(), expected, rtol=0, atol=noise.item(), equal_nan=True)

    def test_autocast(self, subject, device):
        """A 16-bit activation meets float32 parameters, as after a convolution."""
        real = [spec.name for spec in subject.op.inputs if spec.element == "real"]
        arguments = ordinary(subject, device, torch.float32)
        real = [name for name in real if arguments[name] is not None]
        lowers = subject.op.autocast == "lower" or (
            subject.op.autocast == "promote" and len(real) == 1
        )
        dtype = torch.bfloat16 if lowers else torch.float32
        if not real or dtype not in subject.op.dtypes:
            pytest.skip(f"the op has no kernel for {dtype}")
        arguments |= {name: arguments[name].bfloat16().float() for name in real}
        arguments[real[0]] = arguments[real[0]].bfloat16()

        def under_autocast(**named):
            with torch.autocast(device, torch.bfloat16):
                return subject.function(**named)

        cast = arguments | {name: arguments[name].to(dtype) for name in real}
        grads = random_grads(subject, cast)
        found = results(subject, under_autocast, arguments, grads)
        for name, expected in results(subject, subject.function, cast, grads).items():
            own = arguments.get(name.removeprefix("grad_"), expected).dtype
            noise = 0.01 * expected.double().nan_to_num(0, 0, 0).abs().max().item()
            torch.testing.assert_close(
                found[name], expected.to(own), rtol=0, atol=noise, equal_nan=True
            )
