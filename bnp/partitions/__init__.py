"""The Chinese restaurant process, and mixtures built on it."""

from bnp.partitions.blocked import blocked_gibbs
from bnp.partitions.collapsed import collapsed_gibbs, update_hyperparameters
from bnp.partitions.component import Columns, Component
from bnp.partitions.discover import discover
from bnp.partitions.discrete import Bernoulli, Categorical, Poisson
from bnp.partitions.distributions import CRP, CRPSticks
from bnp.partitions.exact import Enumeration, enumerate_posterior
from bnp.partitions.gaussian import DiagonalGaussian, FullGaussian
from bnp.partitions.hierarchy.discover import discover_tree
from bnp.partitions.hierarchy.result import Hierarchy
from bnp.partitions.labels import all_partitions, relabel
from bnp.partitions.prior import PartitionPrior, seating
from bnp.partitions.relations.discover import discover_relations
from bnp.partitions.relations.result import Relations
from bnp.partitions.result import Clusters
from bnp.partitions.sequential import Particles, choose, particle_filter
from bnp.partitions.split_merge import split_merge
from bnp.partitions.state import Chain, Mixture
from bnp.partitions.summaries import co_clustering, n_clusters, point_partition
from bnp.partitions.views.discover import discover_views
from bnp.partitions.views.result import Views

__all__ = [
    "CRP",
    "Bernoulli",
    "CRPSticks",
    "Categorical",
    "Chain",
    "Clusters",
    "Columns",
    "Component",
    "DiagonalGaussian",
    "Enumeration",
    "FullGaussian",
    "Hierarchy",
    "Mixture",
    "Particles",
    "PartitionPrior",
    "Poisson",
    "Relations",
    "Views",
    "all_partitions",
    "blocked_gibbs",
    "choose",
    "co_clustering",
    "collapsed_gibbs",
    "discover",
    "discover_relations",
    "discover_tree",
    "discover_views",
    "enumerate_posterior",
    "n_clusters",
    "particle_filter",
    "point_partition",
    "relabel",
    "seating",
    "split_merge",
    "update_hyperparameters",
]
