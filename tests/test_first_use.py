"""A new user's path: copy, `make test`, write the maths, and a machine without nvcc."""

import sys

import pytest

from rendering import build, environment_with_torch, render, replace, run

pytestmark = pytest.mark.builds


def test_copy_test_and_edit(template, tmp_path):
    path, repo = environment_with_torch(tmp_path / "env"), tmp_path / "blend"
    answers = ["op_name=blend", "arity=3", "layout=NHWC", "kernel=contiguous"]
    run("copier", "copy", "--defaults", *(f"--data={answer}" for answer in answers), template, repo)
    assert " passed" in run("make", "test", cwd=repo, PATH=path)

    kernel, reference = repo / "ops/blend/kernel.h", repo / "ops/blend/reference.py"
    replace(kernel, "sin(op.x0 + 2 * op.x1 + 3 * op.x2)", "lerp(op.x0, op.x1, sigmoid(op.x2))")
    # Importing the editable install rebuilds it.
    script = "import torch, blend_ops; print(blend_ops.blend(*torch.tensor([2.0, 4.0, 0.0])))"
    assert "tensor(3.)" in run(tmp_path / "env/bin/python", "-c", script, cwd=repo, PATH=path)
    with pytest.raises(AssertionError, match="out is wrong in"):
        run("make", "test", "ARGS=-x", cwd=repo, PATH=path)
    replace(reference, "torch.sin(x0 + 2 * x1 + 3 * x2)", "x0 + (x1 - x0) * torch.sigmoid(x2)")
    assert " passed" in run("make", "test", cwd=repo, PATH=path)
    replace(reference, "x2: Tensor", "gate: Tensor")
    with pytest.raises(AssertionError, match=r"should have `def reference\(x0, x1, x2\):`"):
        run("make", "test", cwd=repo, PATH=path)
    replace(reference, "gate: Tensor", "x2: Tensor")
    with pytest.raises(AssertionError, match="no GPU is available"):
        run("make", "test", "ARGS=-x --require-cuda", cwd=repo, PATH=path, CUDA_VISIBLE_DEVICES="")

    for file, old, new, message in [
        (kernel, "op.x1", "op.x9", r"kernel\.h.*error.*x9"),
        (repo / "answers.yml", "arity: 3", "arity: 4", "changed in arity. Run `make regen`"),
    ]:
        replace(file, old, new)
        with pytest.raises(AssertionError, match=message) as failure:
            run("make", "build", cwd=repo, PATH=path)
        assert "pip" not in str(failure.value) and len(str(failure.value).splitlines()) < 30


def test_a_build_without_cuda_says_so(template, tmp_path):
    repo = render(template, tmp_path, {"op_name": "plain", "dtypes": "float32"})
    assert "Building for the CPU only" in build(repo, OPSMITH_CUDA="0")
    script = """if True:
        import torch, plain_ops
        cuda = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
        torch.ops.plain_ops.plain.default.redispatch(cuda, torch.ones(1))
    """
    with pytest.raises(AssertionError, match="plain: plain_ops was built without CUDA"):
        run(sys.executable, "-c", script, cwd=repo, PYTHONPATH="src")
