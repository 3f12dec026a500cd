"""From the field records to one row for each penguin of known sex and mass."""

from pathlib import Path

import pandas as pd

records = pd.read_csv(snakemake.input[0])
penguins = pd.DataFrame(
    {
        # "Adelie Penguin (Pygoscelis adeliae)" becomes "Adélie".
        "species": records["Species"].str.split().str[0].replace("Adelie", "Adélie"),
        "sex": records["Sex"].str.capitalize(),
        "mass": records["Body Mass (g)"].astype("Int64"),
    }
)
# Sex was found from a blood sample, so it is unknown where there was none or the assay failed.
known = penguins.dropna()
known.to_csv(snakemake.output[0], index=False, lineterminator="\n")
Path(snakemake.log[0]).write_text(f"Kept {len(known)} of {len(records)} records.\n")
