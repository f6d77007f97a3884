"""Classical conditioning: latent causes, their elemental rivals, and schedules to train them."""

from memory.conditioning.compound import CompoundGeneralization
from memory.conditioning.evidence import concentration_posterior
from memory.conditioning.latent_cause import LatentCause
from memory.conditioning.rivals import KalmanFilter, RescorlaWagner
from memory.conditioning.schedule import parse_schedule
from memory.conditioning.timed import TimedLatentCause

__all__ = [
    "CompoundGeneralization",
    "KalmanFilter",
    "LatentCause",
    "RescorlaWagner",
    "TimedLatentCause",
    "concentration_posterior",
    "parse_schedule",
]
