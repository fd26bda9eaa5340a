def reference(values, bins):
    counts = bins.bincount(minlength=4)
    sums = values.new_zeros(4).index_add(0, bins, values)
    return sums, counts, -counts * 2**33, values.relu().max()


def adjust(inputs):
    # Few enough ones that every dtype sums them exactly.
    inputs.values = inputs.values.sign()
    inputs.values[200:] = 0
