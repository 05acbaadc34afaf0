"""Export a model to ONNX."""

from functools import partial
from typing import TYPE_CHECKING, Any

from ensprune._export.backend import Backend, Rendered, Runner
from ensprune._export.export import export
from ensprune._export.program import Program
from ensprune._table import Table
from ensprune._utils.errors import require

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any, X_sample: Any) -> "onnx.ModelProto":
    """Convert a tree ensemble, a network or a linear model to ONNX, and check it in onnxruntime.

    Parameters
    ----------
    model : fitted model
        A tree ensemble of scikit-learn, XGBoost, LightGBM or CatBoost, or one of scikit-learn's
        MLPs or linear models; bare or in a Pipeline. It may be pruned, compressed or neither.
    X_sample : array or DataFrame of shape (rows, columns)
        Rows as the model takes them; a few hundred varied ones will do. They set the inputs'
        names and types. The export is compared with the model on them, on copies with missing
        values and unseen text, and on copies moved to the splits' thresholds.

    Returns
    -------
    onnx.ModelProto
        Its input is `X` or, if any column holds text, one for each column. Its outputs are
        `label` and `probabilities`, or `value` for regression.

    Raises
    ------
    EnspruneError
        If the model or a step cannot be converted, or the export predicts anything else.
    """
    return export(OnnxBackend(), model, X_sample).code


class OnnxBackend(Backend["onnx.ModelProto"]):
    """An ONNX graph. The modules that write it are imported late, since they need the extra."""

    title = "ONNX"
    suffixes = (".onnx",)
    missing_text = ""  # A string tensor has no NaN.
    refuses_unseen = True
    runs_steps = True
    looks_up_values = True

    def __init__(self) -> None:
        for module in ("onnx", "onnxruntime"):
            require(module, "onnx", "Export to ONNX")

    def render(self, program: Program, sample: Table) -> Rendered["onnx.ModelProto"]:
        from ensprune._export.onnx.model import render

        return render(program, sample)

    def runner(self, rendered: Rendered["onnx.ModelProto"], program: Program) -> Runner:
        from ensprune._export.onnx.runtime import replies, start

        return partial(map, partial(replies, start(rendered.files[0])))
