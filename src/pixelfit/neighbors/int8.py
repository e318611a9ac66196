"""Exact products of 8-bit matrices, which ONNX Runtime takes several times faster than BLAS takes floats'."""

import numpy as np

from pixelfit.runtime.arrays import NumpyArray

LEVELS = 127
ZERO = 128  # the unsigned code that stands for 0
MOST_COLUMNS = 1 << 16  # with more, a sum of 255 × 127 could pass 2³¹


def signed(codes: NumpyArray) -> NumpyArray:
    """`codes − ZERO`, as int8."""
    return np.asarray(codes ^ ZERO).view(np.int8)


class Int8Product:
    """`(codes − ZERO) @ weights` in int32, for (M, K) uint8 codes and constant (K, N) int8 weights."""

    def __init__(self, weights: NumpyArray) -> None:
        from onnx import TensorProto

        from pixelfit.runtime.graph import Graph, port
        from pixelfit.runtime.onnx import open_session

        g = Graph("int8/")
        products = g("MatMulInteger", "codes", "weights", np.uint8(ZERO))
        model = g.finish(
            port("codes", np.uint8, ["rows", len(weights)]),
            {products: port("products", np.int32, ["rows", weights.shape[1]])},
        )
        # Added in place: building the graph around the weights would copy them three times.
        model.graph.initializer.add(
            name="weights", data_type=TensorProto.INT8, dims=weights.shape, raw_data=weights.tobytes()
        )
        self._session = open_session(model.SerializeToString())
        self._width = weights.shape[1]

    def __call__(self, codes: NumpyArray) -> NumpyArray:
        products = np.empty((len(codes), self._width), np.int32)
        binding = self._session.io_binding()  # or each session would keep its largest outputs for ever
        binding.bind_cpu_input("codes", codes)
        binding.bind_output("products", "cpu", 0, np.int32, products.shape, products.ctypes.data)
        self._session.run_with_iobinding(binding)
        return products
