"""Lists buckets with boto3's default chain until it has used as many keys as its argument says."""
import sys
import time

import boto3

session = boto3.Session()
s3, seen = session.client("s3"), set()
while len(seen) < int(sys.argv[1]):
    try:
        s3.list_buckets()
        key = session.get_credentials().access_key
    except Exception as error:
        sys.exit(f"client failed: {error}")
    if key not in seen:
        print("client used", key, flush=True)
    seen.add(key)
    time.sleep(0.2)
