"""How an op runs on DTensors. It takes half a second to import, so it waits until torch has."""

from typing import Any

from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._op_schema import RuntimeSchemaInfo
from torch.distributed.tensor.experimental import register_sharding

from .declaration import BaseDeclaration
from .schema import Schema


def register(op: BaseDeclaration, schema: Schema) -> None:
    step = schema.step

    def strategies(*args: Any, **kwargs: Any) -> list[Any]:
        named = dict(zip(schema.names, schema.flatten(args, kwargs), strict=True))
        shapes = {name: x.shape for name, x in named.items() if hasattr(x, "placements")}
        found = []
        for dims in (dict[str, int](), *op.splits(step, shapes, named)):
            inputs = {name: Shard(dims[name]) if name in dims else Replicate() for name in shapes}
            results: list[Placement | None] = []
            for i, like in enumerate(result.like for result in step.writes):
                if not step.needs:
                    results.append(Shard(dims[like]) if dims else Replicate())
                elif not (named[step.needs[i]] and like in shapes):
                    results.append(None)
                else:
                    # Each process sums only its own part of a shared input's gradient.
                    results.append(Partial() if dims and like not in dims else inputs[like])
            found.append((results, list(inputs.values())))
        return found

    register_sharding(schema.overload)(strategies)
    # By default only int arguments tell cached calls apart, and not a bool or a None.
    keywords = list(schema.keywords) or None
    schemas = DTensor._op_dispatcher.sharding_propagator.op_to_schema_info
    schemas[schema.overload] = RuntimeSchemaInfo(0, keywords, needs_pytree=True)
