"""Seven time series, split as the Automatic Statistician's authors split them."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset

PARTS = ("train", "test")
SERIES = {
    "airline": "01-airline",
    "solar": "02-solar",
    "mauna": "03-mauna2003",
    "call-centre": "monthly-average-daily-calls-to-d",
    "radio": "monthly-critical-radio-frequenci",
    "gas": "monthly-production-of-gas-in-aus",
    "births": "number-of-daily-births-in-quebec",
}
FILES = {
    "airline-test.csv": "124ad4c3b202ae3503c332167c9eccfc0f918ab1a12cbce1ab7fe7941a8bff29",
    "airline-train.csv": "3c7d1aa0e44a6653443e350a8c33352e59588a5c7802226b223f4d5a1c562e7a",
    "solar-test.csv": "a89454070348d0a8f7ba5b1b7b6cb3d2ca3a40ef4a18bf6bff4107862fb8c395",
    "solar-train.csv": "30ba0a9390424c8a54a19ebcdf376f28c14e24e4e56b03344da95f0bf91eac7b",
    "mauna-test.csv": "76c009c85161c02e1cfd4169b6e72a4e0bb2e9b70d9c06da61e2bdba1e064bbb",
    "mauna-train.csv": "1040246fd87e0003e0f9dec579e0c970678e263eee748c21eb0b5b364e558a38",
    "call-centre-test.csv": "2ac8bcfc0ba39fe3caeec5e0b7394dec0d75ca55b7d03cd76a464a01280374f7",
    "call-centre-train.csv": "2d8b81ec968f7591df97d3799907af14fa453c30c0ae2a833570ef6ce37a6083",
    "radio-test.csv": "3afe9248c143bf9f21fe37e916c0f9dee65020ae4740e2cc6e8b067beb90c7a2",
    "radio-train.csv": "71fe4cbe9a1a33cde5c9cbf0b0b5fb23e759dcf9d0e0e6b6758303c00964508e",
    "gas-test.csv": "9f9691fe1af56b13dee18e069525ea4191d6e2abd37404335a417b90a61b0ce3",
    "gas-train.csv": "b4ac1cd31a2d14e811a20f91bb6b7022737d75ab687760f928049cf4075adeda",
    "births-test.csv": "7d4e1295e6900fce82ecde32ce090b647d3be8d1ff61384ce2fb6aec3a007528",
    "births-train.csv": "3a921f9893b525d9052dc66f442b052036b8af30da771260ddbc75d0bbae6116",
}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`: `series`, `part` (train for the first 90%, then test), `x` in years, and `y`."""
    parts = [
        pd.read_csv(folder / f"{series}-{part}.csv", names=["x", "y"]).assign(
            series=series, part=part
        )
        for series in SERIES
        for part in PARTS
    ]
    return {"trials": pd.concat(parts, ignore_index=True)[["series", "part", "x", "y"]]}


DATASET = Dataset(
    description=(
        "Time series: airline passengers, solar irradiance, CO2 at Mauna Loa, calls, radio "
        "frequencies, gas production and births, of 144 to 1,000 points. For `bnp discover curve`."
    ),
    citation=(
        "Lloyd, Duvenaud, Grosse, Tenenbaum & Ghahramani (2014), AAAI. MIT licence; the series "
        "themselves come from third parties."
    ),
    folder="time_series",
    url=(
        "https://raw.githubusercontent.com/jamesrobertlloyd/gpss-research/"
        "2a64958a018f1668f7b8eedf33c4076a63af7868/data/tsdlr_9010/"
    ),
    files=FILES,
    read=read,
    published_as={
        f"{series}-{part}.csv": f"{published}-{part}.csv"
        for series, published in SERIES.items()
        for part in PARTS
    },
)
