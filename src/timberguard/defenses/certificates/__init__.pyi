from .proof import certify as certify
from .proof import radii as radii
