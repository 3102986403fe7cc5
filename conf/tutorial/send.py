"""Sends a thousand orders to the tutorial's model. One of them is a refund.

usage: send.py ADDRESS [--cents]
"""

import http.client
import json
import math
import sys

connection = http.client.HTTPConnection(sys.argv[1])
unscored = 0
for order in range(1000):
    amount = -25 if order == 637 else 5 + order * 37 % 400
    amount *= 100 if "--cents" in sys.argv else 1
    body = json.dumps({"instances": [{"amount": amount, "items": 1 + order % 6}]})
    connection.request("POST", "/v1/models/scorer:predict", body,
                       {"X-Request-Id": f"order-{order}"})
    unscored += math.isnan(json.load(connection.getresponse())["predictions"][0])
print(f"{unscored} of 1000 scores were NaN")
