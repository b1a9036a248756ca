"""What the hazard tests share. Each is a tiny graph that some optimizer has got wrong."""

import numpy as np

from harness import assert_close, assert_same_function, optimize, parse, random_feeds, session


def checked(model, *options, opset=18, gives=None, **inputs):
    """The optimized model, which must compute what the original does in ONNX Runtime.

    With `inputs`, the two are compared on those, and the first output must be `gives` if set.
    """
    before = parse(model, opset) if isinstance(model, str) else model
    after = optimize(before, *options)
    feeds = random_feeds(before)
    feeds |= {name: np.array(values, feeds[name].dtype) for name, values in inputs.items()}
    assert_same_function(before, after, feeds if inputs else None)
    if gives is not None:
        result = session(after).run(None, feeds)[0]
        assert_close(result, np.array(gives, result.dtype), rtol=1e-6, atol=0)
    return after


def weight(name, *shape, low=-1.0):
    """An initializer in ONNX text, with seeded random values."""
    values = np.random.default_rng(list(name.encode())).uniform(low, low + 2, shape)
    return f"float{list(shape)} {name} = {{{', '.join(f'{v:.3f}' for v in values.flat)}}}"


def statistics(prefix, channels):
    """The four constants of a BatchNormalization: PREFIXs, PREFIXb, PREFIXm and PREFIXv."""
    return ", ".join(weight(prefix + part, channels, low=0.5) for part in "sbmv")
