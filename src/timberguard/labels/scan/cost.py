"""What a scan costs, in rough CPU seconds."""

from timberguard.models.cost import Size


def scan_seconds(size: Size) -> float:
    """Per row, the first 80,000 cost more: larger tables get fewer landmarks and trees."""
    rest = size.rows * (8e-6 + 2.5e-7 * size.features + 1e-6 * size.classes)
    return 0.15 + 3e-5 * min(size.rows, 80_000) + rest
