"""Logistic regression on the rows of two parties' tables. Both learn only the model."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from protocols.arrays import Input, program, sigmoid

TABLE = Input(-16, 16, fraction_bits=16)
StepCount = Annotated[int, Meta(ge=1, le=1000, description="steps of gradient descent")]
StepSize = Annotated[float, Meta(gt=0, le=16, description="the learning rate")]


@program(alice=TABLE, bob=TABLE)
def train_model(
    alice: Any, bob: Any, *, target: int = -1, steps: StepCount = 10, step_size: StepSize = 1.0
) -> dict[str, Any]:
    """Run full-batch gradient descent. Column `target` has the labels, 0 or 1."""
    table = np.concatenate([alice, bob])
    labels = table[:, target] > 0.5
    features = np.column_stack([np.delete(table, target, axis=1), np.ones(len(table))])
    weights = np.zeros(features.shape[1])
    for _ in range(steps):
        errors = sigmoid(features @ weights) - labels
        weights = weights - step_size / len(table) * (errors @ features)
    return {"weights": weights[:-1], "intercept": weights[-1]}
