package aws

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/credfresh/credfresh/internal/sealed"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// Keys sign requests to AWS. They print without their two secrets through
// fmt, log/slog and encoding/json.
type Keys struct {
	AccessKeyID     string
	SecretAccessKey string `json:"-"`
	SessionToken    string `json:"-"` // empty for long-term keys
	AccountID       string // empty if the source does not say
}

// Format prints the keys without their secrets, whatever the verb.
func (k Keys) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "Keys{%s, %s}", k.AccessKeyID, redact.Mask)
}

// LogValue logs the keys without their secrets.
func (k Keys) LogValue() slog.Value {
	return slog.GroupValue(slog.String("id", k.AccessKeyID), slog.String("secret", redact.Mask))
}

func (k Keys) temporary() bool { return k.SessionToken != "" }

func (k Keys) lackSessionToken() bool {
	return !k.temporary() && strings.HasPrefix(k.AccessKeyID, "ASIA")
}

func maskKeys(err error, k Keys) error { return redact.Error(err, k.SecretAccessKey, k.SessionToken) }

type (
	token   = tokensource.Token[Keys]
	renewer = tokensource.Renewer[Keys]
)

func keysOf(c awssdk.Credentials) Keys {
	return Keys{c.AccessKeyID, c.SecretAccessKey, c.SessionToken, c.AccountID}
}

// sdkCredentials returns t in the SDK's form.
func sdkCredentials(t token) awssdk.Credentials {
	c := awssdk.Credentials{
		AccessKeyID:     t.Value.AccessKeyID,
		SecretAccessKey: t.Value.SecretAccessKey,
		SessionToken:    t.Value.SessionToken,
		AccountID:       t.Value.AccountID,
		Source:          "credfresh",
	}
	if t.Value.temporary() || !t.ExpiryAssumed {
		c.CanExpire, c.Expires = true, t.Expiry
	}
	return c
}

// A namedSource is one of this package's Sources, before it is sealed.
type namedSource interface {
	tokensource.Source[Keys]
	fmt.Stringer
}

func seal(s namedSource) tokensource.Source[Keys] { return sealed.Source(s.String(), s.Token) }
