"""What is checked for every op against the rest of PyTorch, on each device."""

import contextlib
import copy
import io

import pytest
import torch

from .calls import as_tuple, largest, ordinary, random_grads, results, tensors_of
from .compare import check, check_call, expect
from .diagnose import Mismatch
from .differences import check_derivative
from .layouts import INPUT_LAYOUTS, prepared
from .skips import skip_without_gradients, unless_refused
from .tolerance import Expected
from .transforms import TRANSFORMS, forward_mode, transformed, vmap_of_grad


class Model(torch.nn.Module):
    """The op's Module, with the tensors in a dict."""

    def __init__(self, subject, arguments):
        super().__init__()
        self.op = subject.module(**{name: arguments[name] for name in subject.scalars})

    def forward(self, tensors):
        return self.op(**tensors)


def without_scalars(subject, arguments):
    return {name: x for name, x in arguments.items() if name not in subject.scalars}


def varying_dims(calls):
    """Each input's name and dimension whose size differs between the calls."""
    return [
        (name, dim)
        for name, x in tensors_of(calls[0]).items()
        for dim in range(x.dim())
        if any(call[name].shape[dim] != x.shape[dim] for call in calls)
    ]


def calls_with_batches(subject, sizes, dtype, device):
    """A call for each size, all alike in what torch.compile must specialise on."""
    for cases in zip(*map(subject.with_batch, sizes), strict=True):
        if None in cases:
            continue
        calls = [subject.arguments(case, dtype, device) for case in cases]
        scalars = [[call[name] for name in subject.scalars] for call in calls]
        lengths = [call[name].shape[dim] for name, dim in varying_dims(calls) for call in calls]
        if min(lengths, default=0) > 1 and scalars.count(scalars[0]) == len(calls):
            return calls
    return []


class IntegrationChecks:
    @pytest.mark.parametrize("transform", TRANSFORMS)
    def test_torch_func(self, subject, device, transform):
        skip_without_gradients(subject)
        dtype = subject.op.dtypes[-1]
        if dtype.itemsize < 4:
            pytest.skip("a chain of 16-bit results is too coarse to compare")
        arguments, name = ordinary(subject, device), transform.__name__

        def of_reference(arguments, func=torch.func):
            return transformed(subject, transform, arguments, subject.reference, func)()

        def compute():
            return {name: transformed(subject, transform, arguments)()}

        with unless_refused(subject):
            actual = compute()[name]
        expected = None
        if not subject.borrows_gradients:
            # A missing derivative raises, and so does code that torch.func cannot trace.
            with contextlib.suppress(RuntimeError):
                expected = Expected(
                    subject, lambda convert: {name: of_reference(convert(arguments))}, dtype
                )
        elif dtype != torch.float64 and transform is not forward_mode:
            pytest.skip("the reference has no gradients, and differences of the op's need float64")
        if expected:
            check(subject, compute, expected, arguments)
        else:
            check_derivative(subject, arguments, name, actual, of_reference)

    @pytest.mark.tracing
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
            dtype = subject.op.dtypes[0]
            arguments = subject.arguments(case, dtype, device, lambda _, x: prepared(x, layout))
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
        expected = expect(subject, arguments, dtype, grads)
        check_call(subject, arguments, dtype, grads, exact=expected.exact)
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph):
                captured = results(subject, subject.function, arguments, grads)
        except RuntimeError as error:
            rule = "which forbids a launch on the default stream, and a wait for the GPU"
            raise Mismatch(f"only under CUDA graph capture, {rule}\n{error}") from None
        for x in captured.values():
            x.zero_()
        graph.replay()
        try:
            check(subject, lambda: captured, expected, arguments, "replayed from a CUDA graph")
        except Mismatch as failure:
            cause = "only when replayed from a CUDA graph, which leaves out the default stream"
            raise failure.only(cause) from None

    def test_on_a_device_that_is_not_current(self, subject, cuda):
        if torch.cuda.device_count() < 2:
            pytest.skip("this needs two GPUs")
        check_call(subject, ordinary(subject, "cuda:1"), subject.op.dtypes[-1])

    @pytest.mark.tracing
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

    @pytest.mark.tracing
    def test_batches_of_3_5_and_7_compile_once(self, subject, device):
        dtype, graphs = subject.op.dtypes[-1], []
        calls = calls_with_batches(subject, (3, 5, 7), dtype, device)
        if not calls:
            pytest.skip("no size can vary alone")

        def counting(graph, inputs):
            # Counted once it has compiled: torch abandons its first trace of a float64 CPU scalar.
            graphs.append(torch._dynamo.lookup_backend("aot_eager")(graph, inputs))
            return graphs[-1]

        torch.compiler.reset()
        compiled = torch.compile(subject.function, fullgraph=True, backend=counting)

        def function(**named):
            for name, dim in varying_dims(calls):
                torch._dynamo.maybe_mark_dynamic(named[name], dim)
            return compiled(**named)

        for arguments in calls:
            check_call(subject, arguments, dtype, context="when compiled", function=function)
        assert len(graphs) == 1

    @pytest.mark.tracing
    def test_export_saved_and_loaded(self, subject, device):
        arguments, file = ordinary(subject, device), io.BytesIO()
        model = copy.deepcopy(Model(subject, arguments))
        torch.export.save(torch.export.export(model, (without_scalars(subject, arguments),)), file)
        loaded = torch.export.load(io.BytesIO(file.getvalue())).module()

        def function(**named):
            return loaded(without_scalars(subject, named))

        check_call(subject, arguments, subject.op.dtypes[-1], None, "when exported", function)

    @pytest.mark.tracing
    @pytest.mark.parametrize("transform", [forward_mode, vmap_of_grad])
    def test_torch_func_inside_compile(self, subject, device, transform):
        skip_without_gradients(subject)
        function = transformed(subject, transform, ordinary(subject, device))
        with unless_refused(subject):
            expected = function()
        torch.compiler.reset()
        compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
        noise = 100 * torch.finfo(expected.dtype).eps * largest(expected)
        torch.testing.assert_close(compiled(), expected, rtol=0, atol=noise, equal_nan=True)

    def test_autocast(self, subject, device):
        """A 16-bit activation meets float32 parameters, as after a convolution."""
        real = [spec.name for spec in subject.op.inputs if spec.element == "real"]
        arguments = ordinary(subject, device, torch.float32)
        real = [name for name in real if arguments[name] is not None]
        lowers = subject.op.autocast == "lower" or (
            subject.op.autocast == "promote" and len(real) == 1
        )
        dtype = torch.bfloat16 if lowers else torch.float32
        if not real:
            pytest.skip("autocast leaves the op's inputs alone")
        if dtype not in subject.op.dtypes:
            pytest.skip(f"the op has no kernel for {dtype}")
        arguments |= {name: arguments[name].bfloat16().float() for name in real}
        arguments[real[0]] = arguments[real[0]].bfloat16()

        def under_autocast(**named):
            with torch.autocast(device, torch.bfloat16):
                return subject.function(**named)

        cast = arguments | {name: arguments[name].to(dtype) for name in real}
        grads = random_grads(subject, cast)
        # An op that promotes casts nothing, so an output that is like an input stays so.
        models = {
            s.name: s.dtype_of for s in subject.op.returns if subject.op.autocast == "promote"
        }
        grads = {n: x.bfloat16().to(x) if models.get(n) else x for n, x in grads.items()}
        found = results(subject, under_autocast, arguments, grads)
        for name, expected in results(subject, subject.function, cast, grads).items():
            own = arguments.get(models.get(name) or name.removeprefix("grad_"), expected).dtype
            noise = 0.01 * largest(expected)
            torch.testing.assert_close(
                found[name], expected.to(own), rtol=0, atol=noise, equal_nan=True
            )
