package repocheck

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInternalStandsOnNoCloudAndNoCommand(t *testing.T) {
	for _, path := range goList(t, "internal", "-deps", "-test", "./...") {
		assert.NotRegexp(t, "^"+module+`/(aws|azure|cli|google)\b`, path)
	}
}

func TestNoPublishedModuleRequiresWhatOnlyTestsNeed(t *testing.T) {
	manifests := files(t, ".mod")
	assert.NotContains(t, manifests["go.mod"], "replace")
	for _, dir := range published(t) {
		manifest := manifests[strings.TrimPrefix(dir+"/go.mod", "./")]
		assert.Contains(t, manifest, "module "+module)
		assert.NotRegexp(t, module+`/test\b|/service/(ec2|s3|dynamodb) |/resourcemanager/|/azsecrets `, manifest, dir)
	}
}

// A user may have any later root module beside it, and only the public API is kept.
func TestNoOtherPublishedModuleImportsTheRootsInternals(t *testing.T) {
	for _, dir := range published(t) {
		if dir != "." {
			assert.NotContains(t, strings.Join(goList(t, dir, "-f", "{{.Imports}}", "./..."), " "), module+"/internal/", dir)
		}
	}
}
