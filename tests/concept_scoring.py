import equinox as eqx
import numpy as np
import pandas as pd

import bnp
from bnp.fitting.likelihood import score
from bnp.fitting.parameters import Parameters
from bnp.fitting.people import People
from bnp.io.tables import read_experiment


@bnp.double_precision()
def scores_at(model, trials, values, tables=None):
    """Each person's log likelihood. `values` is a dict, or a table with a row for each person."""
    people = People(model, read_experiment(model.schema, trials, tables), 0)
    parameters, names = Parameters(model, people, {}, ()), [p.name for p in people.everyone]
    table = pd.DataFrame(values, names)[parameters.labels].to_numpy()
    each, _ = eqx.filter_jit(score)(model, parameters.layout, table, people.padded(people.everyone))
    return pd.Series(np.asarray(each).sum(axis=1), names)
