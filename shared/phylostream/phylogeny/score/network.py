"""The one kind of fitted function that the model is made of."""

from dataclasses import dataclass

import numpy as np

from phylostream.geometry import Array

REACH = 6  # in standard deviations: an input unlike any seen in training counts as merely extreme


@dataclass(frozen=True, eq=False)
class Network:
    """A few perceptrons of one shape, with rectified hidden layers, whose outputs are averaged."""

    centre: Array  # (inputs,)
    spread: Array
    layers: list[Array]  # each (perceptrons, inputs + 1, outputs); the last row is the bias

    def __call__(self, inputs: Array) -> Array:
        return self.activations(inputs)[-1].mean(axis=0)

    def activations(self, inputs: Array) -> list[Array]:
        """The standardized inputs, shape (n, inputs), and then what each layer gives."""
        scaled = np.subtract(inputs, self.centre, dtype=np.float32)
        scaled /= self.spread
        values = [scaled.clip(-REACH, REACH, out=scaled)]
        for layer in self.layers:
            output = values[-1] @ layer[:, :-1]
            output += layer[:, -1:]
            values.append(output if layer is self.layers[-1] else np.maximum(output, 0, out=output))
        return values


def log_softmax(logits: Array) -> Array:
    logits = logits - logits.max(axis=-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))
