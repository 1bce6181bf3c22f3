import os

import client
import own_code
import tool_client


def answer(text):
    tool_client.connect()
    own_code.begin_turn(text)
    messages = client.talk(text)
    # With only text in the response, the traffic is the one source of calls.
    return messages[-1]["content"] if os.environ.get("ONLY_TEXT") else messages
