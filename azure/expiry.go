package azure

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/tokensource"
)

// platformToken reads a managed identity's reply, which may be nil. azidentity
// drops a token whose date is spelled as App Service's 2017 API spells it, and
// misreads others. A reply that this cannot read is left for azidentity to judge.
func platformToken(resp *http.Response, asked time.Time) (token tokensource.Token[string], ok bool) {
	if resp == nil || resp.StatusCode != http.StatusOK {
		return token, false
	}
	var fields struct {
		Token     string          `json:"access_token"`
		ExpiresOn json.RawMessage `json:"expires_on"`
		ExpiresIn json.RawMessage `json:"expires_in"`
	}
	if body, err := runtime.Payload(resp); err != nil || json.Unmarshal(body, &fields) != nil || fields.Token == "" {
		return token, false
	}
	token.Value = fields.Token
	// expires_on comes first, since a platform repeats expires_in from its cache.
	if fields.ExpiresOn != nil {
		text := string(fields.ExpiresOn)
		_ = json.Unmarshal(fields.ExpiresOn, &text) // a number stays as written
		expiry, _ := date.Parse(text)               // what is no date is no instant
		token.Expiry, ok = expiry.Instant()
		return token, ok
	}
	lifetime, _ := date.Lifetime(string(fields.ExpiresIn), asked)
	token.Expiry = asked.Add(lifetime)
	return token, lifetime > 0
}
