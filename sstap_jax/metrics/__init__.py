"""AR@AN, AUC and mAP as ActivityNet's evaluator computes them, in NumPy and float64."""

from sstap_jax.metrics.precision import average_precision
from sstap_jax.metrics.protocols import PROTOCOLS, Evaluation, Protocol, evaluate
from sstap_jax.metrics.recall import RecallCurve, recall_curve

__all__ = [
    "PROTOCOLS",
    "Evaluation",
    "Protocol",
    "RecallCurve",
    "average_precision",
    "evaluate",
    "recall_curve",
]
