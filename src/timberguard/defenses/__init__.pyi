from .certified_forest import CertifiedForest as CertifiedForest
from .hash_bagging import HashBagging as HashBagging
from .knn_sanitizer import KNNSanitizer as KNNSanitizer
from .label_repair import LabelRepair as LabelRepair
from .risk_ensemble import RiskEnsemble as RiskEnsemble
