package tokensource

import (
	"slices"
	"strings"
)

// tlsFaults are the failed handshakes that no retry mends. They are matched
// as text because crypto/tls has no exported type for a peer's alert, and
// because SDKs flatten the types that it does have.
var tlsFaults = []string{
	"tls: failed to verify certificate",
	"x509: certificate signed by unknown authority",
	"x509: certificate has expired or is not yet valid",
	"x509: certificate is valid for",
	"x509: certificate is not valid for any names",
	"tls: protocol version not supported",
	"tls: server selected unsupported protocol version",
	"tls: certificate required",
	"tls: bad certificate",
	"tls: unknown certificate",
	"tls: unsupported certificate",
	"tls: expired certificate",
	"tls: revoked certificate",
}

func isTLSFault(err error) bool {
	text := err.Error()
	return slices.ContainsFunc(tlsFaults, func(fault string) bool { return strings.Contains(text, fault) })
}
