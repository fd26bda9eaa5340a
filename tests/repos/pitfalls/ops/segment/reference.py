def reference(x, index, rows):
    return x.new_zeros(rows + 1).index_add(0, index.clamp(max=rows), x)[:rows]
