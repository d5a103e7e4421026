package output

import (
	"io"
	"time"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

type keysDoc struct {
	AccessKeyID     string    `json:"access_key_id"`
	SecretAccessKey string    `json:"secret_access_key"`
	SessionToken    string    `json:"session_token,omitempty"`
	AccountID       string    `json:"account_id,omitempty"`
	Expiry          time.Time `json:"expiry"`
	ExpiryAssumed   bool      `json:"expiry_assumed"`
}

// KeysJSON writes AWS keys as one JSON object.
func KeysJSON(w io.Writer, token tokensource.Token[aws.Keys]) error {
	k := token.Value
	return writeJSON(w, keysDoc{k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.AccountID, Expiry(token), token.ExpiryAssumed})
}

type processDoc struct {
	Version         int
	AccessKeyID     string `json:"AccessKeyId"`
	SecretAccessKey string
	SessionToken    string `json:",omitempty"`
	Expiration      time.Time
	AccountID       string `json:"AccountId,omitempty"`
}

// CredentialProcess writes AWS keys as a credential_process does.
func CredentialProcess(w io.Writer, token tokensource.Token[aws.Keys]) error {
	k := token.Value
	return writeJSON(w, processDoc{1, k.AccessKeyID, k.SecretAccessKey, k.SessionToken, Expiry(token), k.AccountID})
}

// botocoreWindow is how long before their expiry botocore starts to ask for new
// keys at each use.
const botocoreWindow = 15 * time.Minute

// PastBotocoreWindow moves a guessed expiry, so that botocore runs a
// credential_process again when the guess ends and not for each request.
func PastBotocoreWindow(token tokensource.Token[aws.Keys]) tokensource.Token[aws.Keys] {
	if token.ExpiryAssumed {
		token.Expiry = Expiry(token).Add(botocoreWindow)
	}
	return token
}

// KeysEnv writes AWS keys as commands for a POSIX shell. A guessed expiry is
// left out, since variables are never renewed and the aws CLI would refuse
// good keys once it had passed.
func KeysEnv(w io.Writer, token tokensource.Token[aws.Keys]) error {
	var expiry string
	if !token.ExpiryAssumed {
		expiry = Expiry(token).Format(time.RFC3339)
	}
	return writeEnv(w,
		variable{"AWS_ACCESS_KEY_ID", token.Value.AccessKeyID},
		variable{"AWS_SECRET_ACCESS_KEY", token.Value.SecretAccessKey},
		variable{"AWS_SESSION_TOKEN", token.Value.SessionToken},
		variable{"AWS_SECURITY_TOKEN", ""}, // botocore prefers this older name
		variable{"AWS_ACCOUNT_ID", token.Value.AccountID},
		variable{"AWS_CREDENTIAL_EXPIRATION", expiry},
	)
}
