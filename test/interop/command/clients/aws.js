// Lists buckets with the SDK's default chain until it has used as many keys as its argument says.
import { ListBucketsCommand, S3Client } from "@aws-sdk/client-s3";
import { fromHttp } from "@aws-sdk/credential-providers";
import { setTimeout as sleep } from "node:timers/promises";

const s3 = new S3Client({ forcePathStyle: true });
for (const seen = new Set(); seen.size < Number(process.argv[2]); await sleep(200)) {
  try {
    await s3.send(new ListBucketsCommand());
    const { accessKeyId } = await s3.config.credentials();
    if (!seen.has(accessKeyId)) console.log("client used", accessKeyId);
    seen.add(accessKeyId);
  } catch (error) {
    // The default chain drops the endpoint's words, and the provider by itself keeps them.
    console.log("chain failed:", error.message);
    await fromHttp()().catch((error) => console.log("client failed:", error.Code, error.Message));
    process.exit(1);
  }
}
