"""XLA's three batch-norm instructions, in element-wise instructions and sums."""

from tf2hlo.xla.ir import dims
from tf2hlo.xla.ir.builder import XlaOp


class BatchNorm:
    """Its arguments and statistics are vectors along the feature axis."""

    def __init__(self, operand: XlaOp, feature_index: int, epsilon: float) -> None:
        self.b, self.operand = operand.builder, operand
        self.feature_index, self.epsilon = feature_index, epsilon
        self.axes = [axis for axis in range(operand.rank) if axis != feature_index]

    def inference(self, scale: XlaOp, offset: XlaOp, mean: XlaOp, variance: XlaOp) -> XlaOp:
        return self._normalised(mean, variance) * self._spread(scale) + self._spread(offset)

    def training(self, scale: XlaOp, offset: XlaOp) -> XlaOp:
        mean = self._mean(self.operand)
        centred = self.operand - self._spread(mean)
        variance = self._mean(centred * centred)
        return self.b.tuple([self.inference(scale, offset, mean, variance), mean, variance])

    def grad(self, scale: XlaOp, mean: XlaOp, variance: XlaOp, upstream: XlaOp) -> XlaOp:
        normalised = self._normalised(mean, variance)
        weighted = upstream * normalised
        inner = upstream - self._spread(self._mean(upstream))
        inner -= normalised * self._spread(self._mean(weighted))
        gradient = inner * self._spread(scale * self.b.rsqrt(variance + self.epsilon))
        return self.b.tuple([gradient, self._sum(weighted), self._sum(upstream)])

    def _normalised(self, mean: XlaOp, variance: XlaOp) -> XlaOp:
        factor = self.b.rsqrt(variance + self.epsilon)
        return (self.operand - self._spread(mean)) * self._spread(factor)

    def _spread(self, vector: XlaOp) -> XlaOp:
        return self.b.broadcast_in_dim(vector, self.operand.dims, [self.feature_index])

    def _sum(self, array: XlaOp) -> XlaOp:
        return self.b.reduce_with("add", array, self.axes)

    def _mean(self, array: XlaOp) -> XlaOp:
        return self._sum(array) / dims.product(self.operand.dims[axis] for axis in self.axes)
