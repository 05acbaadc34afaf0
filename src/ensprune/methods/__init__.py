"""Ways to choose members.

Whatever follows the `Method` protocol can serve as a method. The built-in ones are small frozen
dataclasses; `available` lists the names that stand for their defaults.
"""

from ensprune.methods._annealing import AnnealedClusters
from ensprune.methods._auto import Auto
from ensprune.methods._ballot import Ballot
from ensprune.methods._base import Method
from ensprune.methods._caruana import Caruana
from ensprune.methods._clustering import Agglomerative
from ensprune.methods._coincidence import ExponentialError, Information
from ensprune.methods._coverage import Aid, Coverage, PartridgeYates
from ensprune.methods._frontiers import Dea, KappaHull
from ensprune.methods._greedy import Backfitting, Backward, DiversityOnly, Forward
from ensprune.methods._ordering import (
    BoostingOrder,
    Complementariness,
    Concurrency,
    Drep,
    MarginDistance,
    Uwa,
)
from ensprune.methods._ranking import Epic, First, Kappa, MarginDiversity, Orientation, Random, Top
from ensprune.methods._registry import available
from ensprune.methods._sdp import Sdp
from ensprune.methods._search import CollectiveAgreement, Divp, Genetic
from ensprune.methods._spectral import Spectral

__all__ = [
    "Agglomerative",
    "Aid",
    "AnnealedClusters",
    "Auto",
    "Backfitting",
    "Backward",
    "Ballot",
    "BoostingOrder",
    "Caruana",
    "CollectiveAgreement",
    "Complementariness",
    "Concurrency",
    "Coverage",
    "Dea",
    "DiversityOnly",
    "Divp",
    "Drep",
    "Epic",
    "ExponentialError",
    "First",
    "Forward",
    "Genetic",
    "Information",
    "Kappa",
    "KappaHull",
    "MarginDistance",
    "MarginDiversity",
    "Method",
    "Orientation",
    "PartridgeYates",
    "Random",
    "Sdp",
    "Spectral",
    "Top",
    "Uwa",
    "available",
]
