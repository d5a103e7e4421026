package awschain_test

import (
	"context"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
)

// differences holds a case for each row of the manual's table, in which the SDK
// succeeds and we fail with the words given.
var differences = map[string]struct {
	setup func(*world)
	first job
	says  string
}{
	"A service says that the keys have expired": {says: "ExpiredToken", setup: func(w *world) {
		sources["credentials file"](w, "default")
		w.options = append(w.options, config.WithRetryer(func() awssdk.Retryer { return retry.AddWithErrorCodes(retry.NewStandard(), "ExpiredToken") }))
		w.Fail("GetCallerIdentity", fakeaws.Fault{Status: 403, Code: "ExpiredToken"})
	}},
	"A provider or a variable dates the keys in the past": {says: "already expired", setup: func(w *world) {
		keys := w.user("provider")
		keys.CanExpire, keys.Expires = true, time.Now().Add(-time.Hour)
		w.options = append(w.options, config.WithCredentialsProvider(awssdk.CredentialsProviderFunc(
			func(context.Context) (awssdk.Credentials, error) { return keys, nil })))
	}},
	"Renewed keys belong to another account": {says: "the program began in", first: outlastKeys, setup: func(w *world) {
		sources["ContainerCredentials"](w, "")
		account := "1"
		w.Handle("ContainerCredentials", http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			keys := w.user("container")
			_, _ = out.Write([]byte(`{"AccessKeyId":"` + keys.AccessKeyID + `","SecretAccessKey":"s","AccountId":"` + account +
				`","Expiration":"` + time.Now().Add(time.Hour).Format(time.RFC3339) + `"}`))
			account = "2"
		}))
	}},
	"A file's encoding or header hides the profile's login": {says: "write [profile default]", setup: func(w *world) {
		sources["ContainerCredentials"](w, "")
		w.add("config", `[profile "default"]`, "credential_process = "+w.tool("tool", "0:"))
	}},
	"An issuer answers with a redirect": {says: "redirect", setup: func(w *world) {
		sources["ContainerCredentials"](w, "")
		w.options = append(w.options, config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = &http.Client{Transport: w} }))
		w.Handle("ContainerCredentials", http.RedirectHandler("/latest/meta-data/iam/security-credentials/instance", http.StatusTemporaryRedirect))
	}},
	"A process failed after a prompt": {
		says: "not run again",
		setup: func(w *world) {
			w.add("config", "[default]", "credential_process = test -e "+w.path("asked")+" && exec "+w.tool("tool", "0:")+
				" || touch "+w.path("asked")+" && echo wrong code >&2 && false")
		},
		first: func(w *world, cfg awssdk.Config) error {
			_, err := aws.CallerIdentity(w.t.Context(), cfg)
			require.Error(w.t, err)
			time.Sleep(time.Minute)
			return nil
		},
	},
	"A shared file is a pipe, or is past the [size limits](limits.md#sizes)": {says: "limit of 64 KiB", setup: func(w *world) {
		sources["credentials file"](w, "default")
		w.add("config", "[default]", "output = json", strings.Repeat(" "+strings.Repeat("x", 1000)+"\n", 100))
	}},
}

func (w *world) RoundTrip(req *http.Request) (*http.Response, error) { return w.Do(req) }

func TestEachDeliberateDifferenceIsRealAndInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/aws.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(manual), "## Where the SDK goes on and credfresh stops")
	table, _, _ = strings.Cut(table, "\n## ")
	var listed []string
	for _, row := range regexp.MustCompile(`(?m)^\| ([^|]+)\. \|`).FindAllStringSubmatch(table, -1) {
		listed = append(listed, row[1])
	}
	assert.ElementsMatch(t, listed, slices.Collect(maps.Keys(differences)))

	for name, d := range differences {
		sdk, ours := onBoth(t, d.setup, d.first)
		assert.NoError(t, sdk.err, name)
		assert.ErrorContains(t, ours.err, d.says, name)
	}
}
