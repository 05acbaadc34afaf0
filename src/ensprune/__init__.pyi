# The public names. Type checkers read this file, and the package loads each name from it lazily.

from . import methods as methods
from ._compress.compress import compress as compress
from ._diagnose.diversity import diversity as diversity
from ._dynamic.classifier import DynamicClassifier as DynamicClassifier
from ._export.to_c import to_c as to_c
from ._export.to_code import to_code as to_code
from ._export.to_onnx import to_onnx as to_onnx
from ._export.to_sql import to_sql as to_sql
from ._pool.pool import Pool as Pool
from ._pool.selection import Selection as Selection
from ._prune.estimators import PrunedClassifier as PrunedClassifier
from ._prune.estimators import PrunedRegressor as PrunedRegressor
from ._prune.prune import make_pool as make_pool
from ._prune.prune import prune as prune
from ._prune.select import select as select
from ._report import Report as Report
from ._report.compare import compare as compare
from ._study.runner import run_study as run_study
from ._train.estimators import CompressedClassifier as CompressedClassifier
from ._train.estimators import CompressedRegressor as CompressedRegressor
from ._utils.errors import EnspruneError as EnspruneError
from ._utils.errors import EnspruneWarning as EnspruneWarning

__version__: str
