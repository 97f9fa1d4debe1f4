"""Adam and its schedule."""

import dataclasses

import optax


@dataclasses.dataclass(frozen=True)
class Optimiser:
    """Settings of Adam.

    Attributes:
        steps: The length of the run.
        weight_decay: Added to the gradient as in PyTorch's Adam, unless `decoupled` (AdamW).
        drop_after: The share of the run after which the rate is a tenth. None warms up and then
            follows a cosine to zero.
        clip_norm: The largest gradient norm, or None.
    """

    steps: int
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    decoupled: bool = True
    drop_after: float | None = None
    clip_norm: float | None = None

    def schedule(self) -> optax.Schedule:
        if self.drop_after is not None:
            drop = {round(self.drop_after * self.steps): 0.1}
            return optax.piecewise_constant_schedule(self.learning_rate, drop)
        return optax.warmup_cosine_decay_schedule(
            self.learning_rate / 10, self.learning_rate, self.steps // 20, self.steps
        )

    def build(self) -> optax.GradientTransformation:
        decay, adam = optax.add_decayed_weights(self.weight_decay), optax.scale_by_adam()
        return optax.chain(
            optax.clip_by_global_norm(self.clip_norm) if self.clip_norm else optax.identity(),
            *((adam, decay) if self.decoupled else (decay, adam)),
            optax.scale_by_learning_rate(self.schedule()),
        )
