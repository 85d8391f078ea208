"""Does money buy happiness? Read two published files as they are, join them, and fit a line.

    python examples/life_satisfaction.py oecd_bli_2015.csv gdp_per_capita.csv

They are the OECD's Better Life Index (2015) and the IMF's World Economic Outlook (April 2016).
Both are in the GitHub repository ageron/handson-ml, under datasets/lifesat.
"""

import sys

import polars as pl

import schuss
from schuss import plots

oecd_file, imf_file = sys.argv[1:] or ("oecd_bli_2015.csv", "gdp_per_capita.csv")
left_out = ["Brazil", "Chile", "Czech Republic", "Luxembourg", "Mexico", "Norway", "Switzerland"]

# The second file has tabs, Latin-1, thousands commas and a credit line. It needs no options.
life = schuss.read_table(oecd_file).filter(INEQUALITY="TOT", Indicator="Life satisfaction")
countries = (
    life.join(schuss.read_table(imf_file), on="Country")
    .select("Country", gdp_per_person="2015", satisfaction="Value")
    .filter(~pl.col("Country").is_in(left_out))
)
model = schuss.train(countries, "satisfaction", drop=["Country"], model="linear", test_size=0)

print(model.summary())
predicted = model.predict_one({"gdp_per_person": 22_587})
print(f"From {len(countries)} countries, satisfaction at a GDP of 22,587 is {predicted:.8f}")
plots.fit(model, countries, labels=countries["Country"]).figure.savefig("life_satisfaction.png")
