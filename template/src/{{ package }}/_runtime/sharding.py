"""How an op runs on DTensors. It takes half a second to import, so it waits until torch has."""

from typing import TYPE_CHECKING, Any

from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._op_schema import RuntimeSchemaInfo
from torch.distributed.tensor.experimental import register_sharding

if TYPE_CHECKING:
    from .kernel import Kernel


def register(kernel: "Kernel") -> None:
    def strategies(*args: Any, **kwargs: Any) -> list[Any]:
        named = dict(zip(kernel.names, kernel.bind(args, kwargs), strict=True))
        shapes = {name: x.shape for name, x in named.items() if hasattr(x, "placements")}
        found = []
        whole: tuple[int | None, dict[str, int]] = (None, {})
        for dim, dims in (whole, *kernel.op.splits(kernel, shapes)):
            inputs = {name: Shard(dims[name]) if name in dims else Replicate() for name in shapes}
            results: list[Placement | None] = []
            for spec in kernel.writes:
                if not kernel.writes_gradients:
                    results.append(Replicate() if dim is None else Shard(dim))
                elif not (named[f"needs_{spec.name}"] and spec.name in shapes):
                    results.append(None)
                else:
                    # Each process sums only its own part of a shared input's gradient.
                    shared = dim is not None and spec.name not in dims
                    results.append(Partial() if shared else inputs[spec.name])
            found.append((results, list(inputs.values())))
        return found

    register_sharding(kernel.overload)(strategies)
    # By default only int arguments tell cached calls apart, and not a bool or a None.
    keywords = kernel.names[kernel.positional :] or None
    schemas = DTensor._op_dispatcher.sharding_propagator.op_to_schema_info
    schemas[kernel.overload] = RuntimeSchemaInfo(0, keywords, needs_pytree=True)
