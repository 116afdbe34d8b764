"""What the other rows say of each row's label. The scan, the review and all evidence build on this."""

from timberguard.labels.predictions.predictor import OutOfFoldPredictor

__all__ = ["OutOfFoldPredictor"]
