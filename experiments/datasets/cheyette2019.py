"""Estimates of the number of dots in briefly shown random displays."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset

FILES = {
    "abu_2_1533753028.14.csv": "08b7f86036efb874febd97161f04fd4337f9fdeb3e7e08b4aa1a4901adc518bf",
    "alx_2_1523482319.14.csv": "464502d58a6fe5f96eb57103b4ebb27b09465ec917694e91926ab6a6f7a72497",
    "asd_2_1537629623.46.csv": "170e42e1463a1b827994bdd789bf54236796b7627d62481853783ab39445f477",
    "bon_2_1537626350.51.csv": "b81abed67d52dc4ef6d07644f72a9340391ded29abde2937368ba89cd4829451",
    "iop_2_1531258770.05.csv": "1ad044b351904f31f7bae813092f446cbb7edc2cbf7143a02fc8330eb64ff492",
    "kla_2_1524173111.36.csv": "d95d2c4097af826c17c08ded624549f5557f9947e1b44d3b1e5a5e9efa8f7cfa",
    "lnd_2_1531855390.21.csv": "47072bc6c1b2ef122cd5394ee2a4f3f8907bd368d60e8b313e0d1365d098d577",
    "lng_2_1523647939.5.csv": "91ca1f3faa2e701cc55cd2b4033060336d1efd1a71316b07c0545debb81ee132",
    "ls_2_1523483581.88.csv": "d11110477d80f83c5c72babb20fd6595f8b759a2385424eeeef3354032588829",
    "lzb_2_1524254139.51.csv": "27ced4e9ea59065511baa189e5be1d8a00655691cff1f933037b1ba877072c6f",
    "mcl_2_1523557374.63.csv": "f3c552a916271e48db72881eeb1d736ca8e2daaf05816a213c483e8d294effe9",
    "mgn_2_1523653287.26.csv": "41f60d83dd778e7ab6327e1e288ef9620c762494eef995922d19954833111b15",
    "mun_2_1534967608.64.csv": "fd67be9b0149640558a666d83163f48036fc90eaa643332ea6825c9ce3e72426",
    "mur_2_1531950685.29.csv": "95802be14bad69c996735d631f127d5d8cb226339d83b348116fbcadc8468de1",
    "plu_2_1530293963.95.csv": "8a6816554d30a5511b7e6fad46ab691d3ca9e611a6937990afb901de42d7280f",
    "poi_2_1529698691.31.csv": "f2910587725aed7119cde8dd359927505e24c0706923e670ed9999748343754c",
    "qto_2_1529012515.23.csv": "890f07c063f0ea02af93bd5cef261cb8cb715a62beaf11b1ea55ae6c5ee0a9a4",
    "rex_2_1529008663.86.csv": "d5321e5f8783af057378a54248bd53a54d9490694ebb0037039adacbf96ee48c",
    "rsi_2_1523559784.11.csv": "bd20216fffb21a1ee4394132c7a0b2ac16b61cbeddcd5d656cbdf8339a9abba2",
    "rup_2_1532461939.48.csv": "c66df3ab00cd14fdb4d426d980069c564ab99ea716565533a8efb7033b6c5f43",
    "spa_2_1531257052.7.csv": "57c2ee7ceb8a1503c5b2fe84cca2bc0bee0ba15db64accf8968d76ee18d59d3b",
    "tru_2_1531422973.83.csv": "7dd5eaf71cb688d8e2366313264676a4f2f36f27306148975bb4b19f912a579d",
    "wbu_2_1531946953.8.csv": "42fb11ca54a82334769dd102801e28535cebf15b5eaadbaaafa00d3597a20ff7",
    "wer_2_1533322467.98.csv": "8654ed3fd8edb17855b49f33f71d29cebc28b1931a5bef4eaa049c9bf199b03d",
    "wip_2_1533755614.46.csv": "82d8c400f6d31aba8d33bae5da1523fb46676f408b8bf01ad9510d31aeafc847",
    "yaj_2_1528917884.85.csv": "5363553b92d8fe6cb3d9e383ae084384c284a1732329259e385ac021fad67fe8",
}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials` in the order in which they were run, and the dots of each in `displays`.

    The files have one row a dot. People are numbered, because their codes may come from names.
    """
    dots = pd.concat(
        pd.read_csv(folder / file).assign(person=number) for number, file in enumerate(FILES, 1)
    )
    # `Trial` restarts with each duration, so only the clock gives the order.
    dots = dots.sort_values(["person", "Trial_Start"], kind="stable", ignore_index=True)
    dots["trial"] = dots.groupby("person")["Trial_Start"].rank(method="dense").astype(int)
    dots["display"] = dots["person"].astype(str) + "-" + dots["trial"].astype(str)
    first = dots.drop_duplicates("display", ignore_index=True)
    trials = pd.DataFrame(
        {
            "participant": first["person"].astype(str),
            "trial": first["trial"],
            "n_dots": first["Dots_Shown"],
            "duration": first["Time"].round(4),  # A third of a second is written in two ways.
            "display": first["display"],
            "response": first["Dots_Counted"],
        }
    )
    displays = pd.DataFrame({"display": dots["display"], "x": dots["dl_x"], "y": dots["dl_y"]})
    return {"trials": trials, "displays": displays}


DATASET = Dataset(
    description=(
        "Numerosity: 26 people each estimate 64 random displays of 10 to 90 dots, shown for "
        "0.1 to 3 s. For numerosity and numerosity-power-law."
    ),
    citation="Cheyette & Piantadosi (2019), PNAS. No licence stated.",
    folder="cheyette2019_numerosity",
    url=(
        "https://raw.githubusercontent.com/samcheyette/accumulator_paper_files/"
        "53bb8838fef2cc4574d4a0cb22fcbf017db899c5/data/estimation/"
    ),
    files=FILES,
    read=read,
)
