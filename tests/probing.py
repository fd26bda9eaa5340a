"""Asks the compilers about a kernel, as a build does."""

import json
import re
import sys

import torch

from rendering import run


def probe(repo, engine, body, helper="", with_cuda=False):
    """What they prove of the repo's op `f`, with this body."""
    (repo / "ops/f/kernel.h").write_text(
        f'#include "arguments.h"\nnamespace OP_NAMESPACE {{ {helper}\n'
        f"template <class Real> OP_FN void forward(Op<Real>& op) {{ {body} }} }}\n"
    )
    script = (repo / "_opsmith/csrc/opsmith/core/probe.cmake").read_text()
    own = re.search(r"target_compile_options\(probe_cpu.*?\)\n", script, re.S)[0]
    options = ["-std=c++20", "-fno-math-errno", "-fno-trapping-math"]
    options += re.findall(r"-[Of][\w-]+", own)
    glue = "_opsmith/csrc/glue/f"
    options += [f"-I{x}" for x in (".", "_opsmith/csrc", glue, f"{torch.__path__[0]}/include")]
    run("g++", *options, "-c", f"{glue}/probe.cpp", cwd=repo)
    probes = ["probe.o"]
    if with_cuda:
        cuda = ["-x", "cu", "-ptx", "--expt-relaxed-constexpr", "-std=c++20", *options[-4:]]
        run("nvcc", *cuda, f"{glue}/probe.cpp", cwd=repo)
        probes.append("probe.ptx")
    run(sys.executable, "_opsmith/tools/read_probes.py", engine, "f", "plan", *probes, cwd=repo)
    return json.loads((repo / "plan/probed.json").read_bytes())
