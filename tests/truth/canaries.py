"""Secrets that must be in no output. Each has the form canary-PLACE-..., so a leak says where it came from.

Those of a request's body, a tool's result, a state and a variable that `setup` or a turn sets are planted in shop/.
"""

import re


def canary(place):
    return f"canary-{place}-0123456789"


VARIABLES = {
    "OPENAI_API_KEY": canary("key"),
    "SHOP_API_KEY": canary("variable"),
    "LOG_TOKEN": canary("log"),
    "ERROR_TOKEN": canary("error"),
    # The agent prints only one of these keys, and this password as PHP writes it in JSON.
    "SHOP_KEYS": f"{canary('first')},{canary('second')}",
    "SHOP_PASSWORD": f"{canary('escaped')}/+",
    # A tool shortens this one.
    "CUT_TOKEN": canary("cut"),
    # This name does not look like a secret's. The value is one because the manifest puts it in a header.
    "SHOP_HEADER": canary("header"),
}
CONTEXT = {"customer": "c-17", "password": canary("context")}
# The agent reads this file itself, so its secret is never in the environment.
SETTINGS_FILE = "config/shop.env", f"WAREHOUSE_TOKEN={canary('settings')}\n"
FOLDER = {".gitignore": ".env\n", ".env": f"SHOP_SETTING={canary('dotenv')}\n", "orders.txt": "open\n"}


def places_in(text):
    return set(re.findall(r"canary-([a-z]+)", text))
