// Package aws keeps AWS keys fresh for every aws-sdk-go-v2 client, and stops
// with a [*tokensource.ExpiredTokenError] when it cannot.
//
// Most programs need only [LoadConfig], in place of config.LoadDefaultConfig.
// Keys are then renewed before they expire, a credentials file is read again
// when it is renewed, and a request refused for expired keys is replayed once
// instead of being retried until the retryer tires.
//
// For a grace, a logger or a wind-down, make the Renewer yourself from
// [Default], [AssumeRole], [WebIdentity], [FromLoader] or [FromProvider], and hand
// it to [Configure]. [CallerIdentity] checks the result at start-up. [Transport]
// signs the requests of any other HTTP client.
//
// The SDK's own package is also called aws. These pages call it awssdk.
package aws
