package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/credfresh/credfresh/internal/pattern"
	"github.com/credfresh/credfresh/tokensource"
)

// Raw writes the token alone, on one line.
func Raw(w io.Writer, token tokensource.Token[string]) error {
	_, err := fmt.Fprintln(w, token.Value)
	return err
}

type bearerDoc struct {
	AccessToken   string    `json:"access_token"`
	Expiry        time.Time `json:"expiry"`
	ExpiryAssumed bool      `json:"expiry_assumed"`
}

// JSON writes the token as one JSON object.
func JSON(w io.Writer, token tokensource.Token[string]) error {
	return writeJSON(w, bearerDoc{token.Value, Expiry(token), token.ExpiryAssumed})
}

var variableName = pattern.Lazy(`^[A-Za-z_]\w*$`)

// Env returns a Format that exports the token under name, in a POSIX shell.
func Env(name string) (Format[string], error) {
	if !variableName().MatchString(name) {
		return nil, fmt.Errorf("%q cannot name a variable: use letters, digits and _", name)
	}
	return func(w io.Writer, token tokensource.Token[string]) error {
		return writeEnv(w, variable{name, token.Value})
	}, nil
}

const (
	execV1      = "client.authentication.k8s.io/v1"
	execV1beta1 = "client.authentication.k8s.io/v1beta1"

	maxExecInfo = 1 << 20
)

type execCredentialDoc struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Status     struct {
		Token  string    `json:"token"`
		Expiry time.Time `json:"expirationTimestamp"`
	} `json:"status"`
}

// ExecCredential returns a Format for a Kubernetes client, in the version that
// it asks for in info, the value of KUBERNETES_EXEC_INFO.
func ExecCredential(info string) (Format[string], error) {
	doc := execCredentialDoc{APIVersion: execV1, Kind: "ExecCredential"}
	if info != "" {
		var asked struct{ APIVersion string }
		if len(info) > maxExecInfo || json.Unmarshal([]byte(info), &asked) != nil {
			return nil, errors.New("KUBERNETES_EXEC_INFO is not a JSON object of at most 1 MiB")
		}
		if asked.APIVersion != execV1 && asked.APIVersion != execV1beta1 {
			return nil, errors.New("KUBERNETES_EXEC_INFO asks for an unknown version: set the kubeconfig's exec.apiVersion to " + execV1)
		}
		doc.APIVersion = asked.APIVersion
	}
	return func(w io.Writer, token tokensource.Token[string]) error {
		// The client keeps no margin, and does not repeat a request that is refused.
		expiry := Expiry(token)
		margin := min(time.Minute, time.Until(expiry)/2)
		doc.Status.Token, doc.Status.Expiry = token.Value, expiry.Add(-margin).Truncate(time.Second)
		return writeJSON(w, doc)
	}, nil
}
