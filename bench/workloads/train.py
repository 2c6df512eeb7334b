"""Takes a few training steps on a small convolutional network, in tinygrad on OpenCL."""

import os

os.environ.update(DEV="CL", CACHELEVEL="0")

import numpy as np
from tinygrad import Context, Tensor, nn

random = np.random.default_rng(1)
images = Tensor(random.random((64, 1, 28, 28), np.float32))
labels = Tensor(random.integers(0, 10, 64, np.int32))
Tensor.manual_seed(1)
first, second, last = nn.Conv2d(1, 16, 5), nn.Conv2d(16, 32, 3), nn.Linear(32 * 5 * 5, 10)
optimiser = nn.optim.SGD(nn.state.get_parameters([first, second, last]), lr=0.1)

losses = []
with Context(TRAINING=1):
    for _ in range(5):
        features = second(first(images).relu().max_pool2d()).relu().max_pool2d()
        loss = last(features.flatten(1)).sparse_categorical_crossentropy(labels)
        optimiser.zero_grad()
        loss.backward()
        losses.append(loss.realize(*optimiser.schedule_step()).item())
assert losses[-1] < losses[0], losses
