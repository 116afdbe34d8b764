from . import attacks as attacks
from . import defenses as defenses
from .attacks.stealth.slices import weak_slices as weak_slices
from .auditing.audit import audit as audit
from .auditing.audit_report import AuditReport as AuditReport
from .defenses.certificates import certify as certify
from .diagnostics.annotation import annotate as annotate
from .diagnostics.effects import flip_effects as flip_effects
from .errors import InputError as InputError
from .evaluation.comparison import compare_defenses as compare_defenses
from .evaluation.damage import damage_curve as damage_curve
from .evaluation.tuning import tune_defense as tune_defense
from .guarding.guard import Guard as Guard
from .labels.scan import rate_reporters as rate_reporters
from .labels.scan import scan as scan
from .readers import read_table as read_table
from .reviewing.review import Review as Review
from .runner import Runner as Runner
from .threat import Poisoning as Poisoning
from .threat import Threat as Threat
from .tracing import trace as trace
from .trees.forest import ForestClassifier as ForestClassifier
from .trees.forest import TreeClassifier as TreeClassifier

__version__: str
