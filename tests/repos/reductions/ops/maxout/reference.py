def reference(x, slope, bias):
    return (x * slope + bias).amax(1)
