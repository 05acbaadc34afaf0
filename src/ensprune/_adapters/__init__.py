"""Fitted models: their members' predictions out, a smaller model back."""

from ensprune._adapters.ensemble import Ensemble, open_ensemble

__all__ = ["Ensemble", "open_ensemble"]
