import json
import sys
from urllib.error import HTTPError

import loop
import tools
import world

tools.logs_own_calls = True
request = json.load(sys.stdin)
world.enter(request["session_id"])
try:
    response = loop.answer(request["input"])
except HTTPError as error:
    sys.exit(75 if error.code >= 500 else f"The model answered {error.code}.")
except RuntimeError as error:
    sys.exit(str(error))
print(response if isinstance(response, str) else json.dumps(response))
