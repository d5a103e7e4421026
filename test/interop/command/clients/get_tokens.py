"""Asks azure-identity's default chain until it has had as many tokens as its argument says."""
import sys
import time

from azure.identity import DefaultAzureCredential

credential, seen = DefaultAzureCredential(), set()
while len(seen) < int(sys.argv[1]):
    try:
        token = credential.get_token("https://vault.test/.default")
    except Exception as error:
        # A program that starts now has no step of the chain to stay on.
        try:
            DefaultAzureCredential().get_token("https://vault.test/.default")
        except Exception:
            sys.exit("client failed: " + " ".join(str(error).split()))
        sys.exit("client fell through")
    if token.token not in seen:
        print("client used a token", flush=True)
    seen.add(token.token)
    time.sleep(0.2)
