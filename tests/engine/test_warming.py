import numpy as np

from timberguard import ForestClassifier, Threat
from timberguard.attacks import LeafKernel, Timber
from timberguard.engine import descent, growth, learner, votes
from timberguard.engine.warming import warm_up

KERNELS = learner._read_ranks, growth._grow, growth._find_leaves, descent.answer_batch, votes.count_losses


def test_attacks_need_no_kernel_that_warming_left_out():
    warm_up(2, flips=True)
    known = [len(kernel.signatures) for kernel in KERNELS]
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2
    for attack in Timber(), LeafKernel():
        attack.run(ForestClassifier(2, random_state=0), X, y, Threat(2))
    assert [len(kernel.signatures) for kernel in KERNELS] == known
