//go:build unix

package command_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
)

// providerMirror returns the folder that holds the real providers. They take
// 1.8 GB, so their tests run only on request.
func providerMirror(t *testing.T) string {
	mirror := os.Getenv("CREDFRESH_TEST_PROVIDERS")
	if mirror == "" {
		t.Skip("set CREDFRESH_TEST_PROVIDERS to run the real providers; see docs/tested.md")
	}
	interop.Program(t, "tofu")
	return mirror
}

// withProvider prepares config, in which terraform_data.pause outlasts the
// first credentials.
func withProvider(sh *shell, mirror, provider, config string) *shell {
	sh.write("main.tf", fmt.Sprintf(`
terraform {
  required_providers {
    %[1]s = { source = "registry.terraform.io/hashicorp/%[1]s" }
  }
}
resource "terraform_data" "pause" {
  provisioner "local-exec" { command = "sleep %.0[2]f" }
}
%[3]s`, provider, (2*keyLife).Seconds(), config))
	rc := sh.write("tofurc", fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror))
	sh = sh.with("TF_CLI_CONFIG_FILE=" + rc)
	sh.run("tofu", "init")
	return sh
}

func TestTheAWSProviderCreatesAResourceAfterItsFirstKeysHaveExpired(t *testing.T) {
	mirror, minio := providerMirror(t), minioserver.Start(t)
	sh := withProvider(loggedIn(t, minio, keyLife), mirror, "aws", fmt.Sprintf(`
provider "aws" {
  s3_use_path_style           = true
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}
resource "aws_s3_object" "late" {
  bucket     = %q
  key        = "late"
  content    = "hello"
  depends_on = [terraform_data.pause]
}`, minioserver.Bucket))

	assert.Contains(t, sh.run(execAWS(t)...), "Resources: 2 added")
	content, err := object(t, minio, "late")
	assert.NoError(t, err)
	assert.Equal(t, "hello", content)
}

func TestTheAzurermProviderCreatesAResourceAfterItsFirstTokenHasExpired(t *testing.T) {
	mirror, cloud := providerMirror(t), fakecloud.New(fakecloud.Options{Lifetime: keyLife})
	sh, url := onFakeAzure(t, cloud)
	cloud.Handle("GET /metadata/endpoints", answer(fmt.Sprintf(`{
		"name": "loopback", "resourceManager": "%[1]s/", "microsoftGraphResourceId": "%[1]s/graph/",
		"suffixes": {"storage": "storage.invalid", "keyVaultDns": "vault.invalid"},
		"authentication": {"loginEndpoint": "%[1]s/", "audiences": ["%[1]s/"], "tenant": "common", "identityProvider": "AAD"}
	}`, url)))
	sh = withProvider(sh, mirror, "azurerm", fmt.Sprintf(`
provider "azurerm" {
  features {}
  metadata_host                   = %q
  subscription_id                 = %q
  resource_provider_registrations = "none"
}
resource "azurerm_resource_group" "late" {
  name       = "late"
  location   = "westeurope"
  depends_on = [terraform_data.pause]
}`, strings.TrimPrefix(url, "https://"), fakecloud.SubscriptionID))

	out := sh.with("ARM_PROVIDER_ENHANCED_VALIDATION=false").run(append([]string{credfresh(t), "exec", "--azure", "--"}, apply...)...)
	assert.Contains(t, out, "Resources: 2 added")
	assert.Len(t, cloud.ARM.Resources(), 1)
	assert.Zero(t, cloud.ARM.Refusals())
}
