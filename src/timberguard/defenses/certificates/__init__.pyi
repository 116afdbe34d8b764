from .proof import certify as certify
from .proof import certify_on as certify_on
from .proof import radii as radii
