"""The evaluation of "Timber! Poisoning Decision Trees" (Calzavara, Cazzaro and Vettori), run again."""

from timberguard.studies.timber_paper.run import reproduce_timber

__all__ = ["reproduce_timber"]
