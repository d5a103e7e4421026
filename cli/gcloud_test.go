//go:build unix

package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/cli"
)

const gcloudCall = "config config-helper --format json --quiet"

func TestGCloudIsForcedToRenewAsTheSameAccount(t *testing.T) {
	gcloud := newFakeTool(t, "gcloud")
	printed := readFile(t, "testdata/tokens/gcloud.json")
	gcloud.prints(printed)
	source := cli.GCloud(cli.GCloudOptions{})
	fetch(t, source)
	fetch(t, source)
	assert.Equal(t, []string{gcloudCall, gcloudCall + " --force-auth-refresh --account user@example.test --configuration work"}, gcloud.calls())

	gcloud.prints(strings.Replace(printed, `"core"`, `"auth":{"impersonate_service_account":"admin@example.test"},"core"`, 1))
	_, err := source.Token(t.Context())
	requireFailure(t, err, "ended", "another impersonated service account")
}

func TestGCloudOptions(t *testing.T) {
	gcloud := newFakeTool(t, "gcloud")
	gcloud.prints(readFile(t, "testdata/tokens/gcloud.json"))
	_, err := cli.GCloud(cli.GCloudOptions{Account: "--help"}).Token(t.Context())
	requireFailure(t, err, "permanent", "begins with")
	fetch(t, cli.GCloud(cli.GCloudOptions{Account: " user@example.test", Configuration: "work"}))
	assert.Equal(t, []string{gcloudCall + " --account user@example.test --configuration work"}, gcloud.calls())
}
