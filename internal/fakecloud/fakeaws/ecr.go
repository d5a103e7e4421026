package fakeaws

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"time"
)

// getAuthorizationToken gives a password that names the key which asked for it.
func (*Cloud) getAuthorizationToken(x *exchange) {
	pair := base64.StdEncoding.EncodeToString([]byte("AWS:ecr-password-of-" + x.AccessKeyID))
	expiry := float64(x.Time.Add(12*time.Hour).UnixMilli()) / 1000
	x.json(http.StatusOK, fmt.Sprintf(`{"authorizationData": [{"authorizationToken": %q, "expiresAt": %.3f}]}`, pair, expiry))
}
