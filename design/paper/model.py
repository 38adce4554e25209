"""The odor model of Hasebe et al. (2022): two autoencoders joined by a converter, then fine-tuned.

The input, the layers, the stages, the loss, the weight decays and the number of updates are the paper's.
docs/design-spectra.md lists what was chosen where it is silent, and where and why the training departs from it.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from aromatwin.common.errors import UserError
from aromatwin.design import archive
from aromatwin.design.library import Library
from aromatwin.design.models import Scale
from aromatwin.design.panel import Panel
from aromatwin.design.paper.ridge import IN_RANGE
from aromatwin.design.spectra import Array, Progress, normalised, quietly

SPECTRAL = (int(IN_RANGE.sum()), 85, 70)
CONVERTER = (70, 30, 70, 45, 15)
SENSORY = (15, 20)
MIXTURES = 500_000
UPDATES = 2_000
JITTER = 1.5
"""The standard deviation of the logarithm of the factor by which fine-tuning varies each peak."""
_MIXTURE_BATCH = 125
_BATCH = 64

Batches = Callable[[int], tuple[Tensor, Tensor]]
"""From the number of an update, its inputs and the outputs that are wanted."""


def paper_input(spectra: Array) -> Tensor:
    """From spectra over `MZ`, the 212 masses from m/z 51 up, over the highest of them."""
    return torch.as_tensor(normalised(spectra[..., IN_RANGE]), dtype=torch.float32)


@dataclass(frozen=True, eq=False)
class PaperModel:
    """The nine-layer network, as a `models.Model`. `train_paper` makes one."""

    kind: ClassVar[str] = "paper"

    scale: Scale
    encoder: nn.Sequential
    """From a spectrum to its 70 features."""
    head: nn.Sequential
    """From the features to scores between 0 and 1: the converter, then the sensory decoder."""
    error: Array
    """For each descriptor: the root-mean-square error on molecules that were left out."""

    def predict(self, spectra: Array) -> Array:
        return self.scores_of(self.encoder(paper_input(spectra)))

    def uncertainty(self, spectra: Array) -> Array:
        return np.tile(self.error, (len(spectra), 1))

    def scores_of(self, features: Tensor) -> Array:
        """Scores on the panel's scale, from rows of 70 features."""
        zero, span = unit_range(self.scale)
        return np.asarray(self.head(features).detach().numpy().astype(float) * span + zero)

    def arrays(self) -> archive.Arrays:
        weights = nn.Sequential(self.encoder, self.head).state_dict()
        return {name: tensor.numpy() for name, tensor in weights.items()} | {"error": self.error}

    @staticmethod
    def from_arrays(scale: Scale, arrays: archive.Arrays) -> "PaperModel":
        encoder, head = _layers(*SPECTRAL), _layers(*CONVERTER) + _layers(*SENSORY, len(scale.descriptors))
        whole = nn.Sequential(encoder, head).requires_grad_(False)
        for name, tensor in whole.state_dict().items():
            tensor.numpy()[...] = arrays[name]
        return PaperModel(scale, encoder, head, arrays["error"])


def unit_range(scale: Scale) -> tuple[float, float]:
    """The paper divides all scores by the greatest. A scale that goes below 0 is shifted first."""
    zero = min(float(scale.lowest.min()), 0.0)
    return zero, max(float(scale.highest.max()) - zero, 1e-9)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """On one thread, which is the fastest for layers this small, and without touching the caller's seed."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _layers(*sizes: int) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise(sizes):
        linear = nn.Linear(inputs, outputs)
        # Xavier's initialisation, with the usual gain of 4 for sigmoids and each unit centred on inputs of 0.5.
        nn.init.xavier_uniform_(linear.weight, gain=4)
        with torch.no_grad():
            linear.bias.copy_(-linear.weight.sum(dim=1) / 2)
        layers.extend([linear, nn.Sigmoid()])
    return layers


def _autoencoder(sizes: tuple[int, ...], inputs: Tensor) -> tuple[nn.Sequential, nn.Sequential]:
    encoder, decoder = _layers(*sizes), _layers(*reversed(sizes))
    # Most values are near 0. An output that starts there does not saturate the features on the way.
    with torch.no_grad():
        decoder.get_parameter("2.bias").add_(torch.logit(inputs.mean(dim=0), eps=1e-3))
    return encoder, decoder


def _over_base_peak(spectra: Tensor) -> Tensor:
    return spectra / spectra.amax(dim=1, keepdim=True).clamp(min=1e-9)


def pretrain_encoder(library: Library, seed: int = 0, progress: Progress = quietly) -> nn.Sequential:
    """The first half of an autoencoder, trained on random three-part mixtures of the library's odorants."""
    singles = paper_input(library.spectra_of(library.odorants))
    updates = MIXTURES // _MIXTURE_BATCH

    def mixtures(update: int) -> tuple[Tensor, Tensor]:
        progress(update + 1, updates)
        parts = singles[torch.randint(len(singles), (_MIXTURE_BATCH, 3))]
        mixed = _over_base_peak((torch.rand(_MIXTURE_BATCH, 3, 1) * parts).sum(dim=1))
        return mixed, mixed

    with _seeded(seed):
        encoder, decoder = _autoencoder(SPECTRAL, singles)
        _fit(encoder + decoder, mixtures, updates, rate=0.005, decay=7.5e-5)
    return encoder


def train_paper(
    library: Library,
    panel: Panel,
    seed: int = 0,
    progress: Progress = quietly,
    encoder: nn.Sequential | None = None,
) -> PaperModel:
    """Train the network on the rated molecules that have a spectrum.

    Args:
        library: Gives those spectra, and the odorants for pretraining.
        panel: The ratings.
        seed: Fixes every random choice.
        progress: Told the share of the work that is done.
        encoder: From `pretrain_encoder`, to save doing it again. It is left unchanged.

    Raises:
        UserError: Fewer than ten rated molecules have a spectrum.
    """
    rows, spectra = panel.with_spectra(library)
    if len(rows) < 10:
        raise UserError(
            f"Only {len(rows)} molecules of {panel.name} have a spectrum. Add more with --spectra."
        )
    if encoder is None:
        encoder = pretrain_encoder(library, seed, lambda done, total: progress(0.5 * done / (total or 1), 1))
    scale = Scale.of(panel)
    zero, span = unit_range(scale)
    inputs = paper_input(spectra)
    ratings = torch.as_tensor((panel.scores[rows] - zero) / span, dtype=torch.float32)
    with _seeded(seed):
        encoder, head, errors = _learn_calibrated(encoder, inputs, ratings)
    progress(1, 1)
    return PaperModel(scale, encoder, head, errors.numpy().astype(float) * span)


def _learn_calibrated(
    encoder: nn.Sequential, inputs: Tensor, ratings: Tensor
) -> tuple[nn.Sequential, nn.Sequential, Tensor]:
    """The encoder, the head and each descriptor's error.

    A few hundred noisy ratings leave the network overconfident. A shorter rehearsal without a quarter of the
    molecules measures by how much, and the last layer is scaled down to match.
    """
    held = torch.randperm(len(inputs)) % 4 == 0
    mean = ratings[~held].mean(dim=0)
    rehearsed = nn.Sequential(*_learn(encoder, inputs[~held], ratings[~held], UPDATES // 2))
    guessed, rated = rehearsed(inputs[held]) - mean, ratings[held] - mean
    slope = ((guessed * rated).sum() / (guessed**2).sum().clamp(min=1e-12)).clamp(0.25, 1)

    encoder, head = _learn(encoder, inputs, ratings, UPDATES)
    *_, weight, bias = head.parameters()
    weight.mul_(slope)
    for _ in range(10):
        bias.add_(ratings.mean(dim=0).logit(1e-4) - head(encoder(inputs)).mean(dim=0).logit(1e-4))
    return encoder, head, ((slope * guessed - rated) ** 2).mean(dim=0).sqrt()


def _learn(
    encoder: nn.Sequential, inputs: Tensor, ratings: Tensor, updates: int
) -> tuple[nn.Sequential, nn.Sequential]:
    """The sensory autoencoder, the converter, and fine-tuning. Returns a new encoder and the head."""
    encoder, converter = copy.deepcopy(encoder), _layers(*CONVERTER)
    to_sensory, from_sensory = _autoencoder((ratings.shape[1], *reversed(SENSORY)), ratings)
    _fit(to_sensory + from_sensory, _batches(ratings, ratings), updates, rate=0.01, decay=2e-9)
    features = encoder(inputs).detach(), to_sensory(ratings).detach()
    _fit(converter, _batches(*features), updates, rate=0.002, decay=1e-5)
    head = converter + from_sensory
    _fit(encoder + head, _batches(inputs, ratings, JITTER), updates, rate=0.004, decay=2e-5)
    return encoder.requires_grad_(False), head.requires_grad_(False)


def _batches(inputs: Tensor, wanted: Tensor, jitter: float = 0) -> Batches:
    """With jitter, the network cannot know a molecule by its exact heights, and learns which peaks it has."""

    def draw(_: int) -> tuple[Tensor, Tensor]:
        rows = torch.randperm(len(inputs))[:_BATCH]
        drawn = inputs[rows]
        if jitter:
            drawn = _over_base_peak(drawn * torch.exp(jitter * torch.randn_like(drawn)))
        return drawn, wanted[rows]

    return draw


def _fit(network: nn.Sequential, batches: Batches, updates: int, rate: float, decay: float) -> None:
    """Minimise each batch's sum of squares, and end at the mean of the weights over the last fifth."""
    weights = list(network.parameters())
    optimiser = torch.optim.Adam(
        [{"params": weights[::2], "weight_decay": decay}, {"params": weights[1::2], "weight_decay": 0}],
        lr=rate,
        betas=(0.9, 0.99),
        fused=True,
    )
    late = []
    for update in range(updates):
        inputs, wanted = batches(update)
        optimiser.zero_grad()
        torch.autograd.backward(((network(inputs) - wanted) ** 2).sum() / 2)
        optimiser.step()
        if update >= 0.8 * (updates - 1) and (updates - 1 - update) % 10 == 0:
            late.append(parameters_to_vector(weights).detach())
    vector_to_parameters(torch.stack(late).mean(dim=0), weights)
