package repocheck

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachPackageLinksOnlyItsOwnLibraries(t *testing.T) {
	const (
		aws   = "github.com/aws/"
		azure = "github.com/Azure"
		cobra = "github.com/spf13/"
		oauth = "golang.org/x/oauth2"
		otel  = "go.opentelemetry.io/"
		redis = "github.com/redis/"
	)
	for pkg, want := range map[string][]string{
		"./aws":                          {aws},
		"./azure":                        {azure},
		"./azure/authorizer":             {azure, oauth},
		"./cli":                          nil,
		"./cli/credfresh":                {aws, azure, cobra, oauth},
		"./google":                       {oauth},
		"./tokensource/metrics":          {otel},
		"./tokensource/oauth":            {oauth},
		"./tokensource/redisauth":        {redis},
		"./tokensource/share":            nil,
		"./tokensource/share/redisstore": {redis},
		"./tokensource/sqlauth":          nil,
		"./tokensource/tlsauth":          nil,
		"./tokensource/tokentest":        nil,
	} {
		deps := strings.Join(goList(t, pkg, "-deps"), "\n")
		for _, library := range []string{aws, azure, cobra, oauth, otel, redis, "github.com/stretchr/"} {
			assert.Equal(t, slices.Contains(want, library), strings.Contains(deps, library), "whether %s links %s", pkg, library)
		}
	}
}

func TestTheCoreLinksOneLibrary(t *testing.T) {
	modules := goList(t, "./tokensource", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}")
	slices.Sort(modules)
	assert.Equal(t, []string{"github.com/cenkalti/backoff/v4", module}, slices.Compact(modules))
}
