"""Gravitational accelerations, by broadcasting over all pairs."""

# Opsmith format 1


def reference(position, mass, softening):
    offset = position - position[:, None]
    inverse = (offset.square().sum(2) + softening**2).rsqrt()
    return (offset * (mass * inverse**3)[..., None]).sum(1)


def adjust(inputs):
    inputs.mass = inputs.mass.abs() + 0.1
    inputs.softening = max(abs(inputs.softening), 0.1)


BENCHMARKS = [{"N": 8192}, {"N": 7001}]
