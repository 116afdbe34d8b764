"""What a scan and a simulated review cost, in rough CPU seconds."""

from timberguard.diagnostics.scan.review import SIMULATED_BATCH
from timberguard.models.cost import Size


def scan_seconds(size: Size) -> float:
    """Per row, the first 80,000 cost more: larger tables get fewer landmarks and trees."""
    rest = size.rows * (8e-6 + 2.5e-7 * size.features + 1e-6 * size.classes)
    return 0.15 + 3e-5 * min(size.rows, 80_000) + rest


def review_seconds(size: Size, n_answers: int, batch: int = SIMULATED_BATCH) -> float:
    """With the scan that it starts from."""
    per_batch = 0.03 + size.rows * (1e-6 * size.classes + 2e-8 * n_answers)
    return scan_seconds(size) + -(-n_answers // batch) * per_batch
