"""What the studies of function learning must find, checked on the one run of all studies."""

HOLDS = {
    "extrapolation": {"extrapolates/exam": True, "extrapolates/alm": False},
    "generalization-gradients": {
        "shepards-law/ornstein-uhlenbeck": True,
        "shepards-law/rbf-of-unknown-width": True,
        "shepards-law/rbf": False,
        "bias-against-variance": True,
    },
    "predictability": dict.fromkeys(("noise", "examples", "smoothness-over-noise"), True),
    "mcmc-with-people": dict.fromkeys(("posterior/generated", "direction", "variability"), True),
    "iterated-learning": {
        f"{claim}/{start}": True
        for claim in ("reaches-the-prior", "ends-rising")
        for start in ("rising", "falling", "U", "random")
    },
    "data-availability": {"condition/periodic-simulated": True, "memory-recovered": True},
    "function-transfer": dict.fromkeys(
        ("more-than-without-training", "type-recovered", "slope-recovered"), True
    ),
    "one-shot-composition": {"experiment-3/rule": True, "experiment-3/resemblance": False},
    "composition-transfer": {
        "rough-kernel/white-noise": True,
        "rough-kernel/human-noise": True,
        "no-gain-for-a-repeated-whole/wholes": False,
    },
}


def assert_function_effects(studies):
    """`studies` is what `bnp run all --json` prints."""
    found = {study["name"]: {e["name"]: e for e in study["effects"]} for study in studies}
    verdicts = {s: {name: found[s][name]["holds"] for name in own} for s, own in HOLDS.items()}
    assert verdicts == HOLDS
    assert found["extrapolation"]["extrapolates/alm"]["value"] < 0.15
    for kind in ("compositional", "spectral"):
        own, rival = (
            found["pattern-completion"][f"choice/{kind}-truth/{prior}"]["value"]
            for prior in ("compositional", "spectral-mixture")
        )
        assert own > 0 > rival
