package azure

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/credfresh/credfresh/internal/date"
)

// respellExpiry restates a managed identity's expiry in seconds since 1970.
// azidentity drops a token whose date is spelled as App Service's 2017 API
// spells it. A reply that this cannot read is left for azidentity to judge.
func respellExpiry(req *policy.Request) (*http.Response, error) {
	asked := time.Now()
	resp, err := req.Next()
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	body, err := runtime.Payload(resp)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(body, &fields) // a broken object has no fields
	if expiry, ok := expiryIn(fields, asked); ok {
		fields["expires_on"] = strconv.AppendInt(nil, expiry.Unix(), 10)
		delete(fields, "expires_in")
		body, _ = json.Marshal(fields) // every value is JSON already
		resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	return resp, nil
}

// expiryIn prefers expires_on, since a platform repeats expires_in from its cache.
func expiryIn(fields map[string]json.RawMessage, asked time.Time) (time.Time, bool) {
	if value, stated := fields["expires_on"]; stated {
		text := string(value)
		_ = json.Unmarshal(value, &text) // a number stays as written
		expiry, _ := date.Parse(text)    // what is no date is no instant
		return expiry.Instant()
	}
	lifetime, _ := date.Lifetime(string(fields["expires_in"]), asked)
	return asked.Add(lifetime), lifetime > 0
}
