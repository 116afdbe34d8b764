"""The evaluation of the risk-based ensemble's paper."""

from timberguard.studies.risk_paper.run import reproduce_risk

__all__ = ["reproduce_risk"]
