//go:build unix

package command_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/test/interop"
)

// decodeYAML fails on a key that into does not have.
func decodeYAML(t *testing.T, text string, into any) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	require.NoError(t, decoder.Decode(into))
}

func parseGitHubSteps(t *testing.T, text string) {
	var job struct {
		Permissions, Env map[string]string
		Steps            []struct {
			Uses, Run string
			Env       map[string]string
		}
	}
	if strings.HasPrefix(text, "- ") {
		decodeYAML(t, text, &job.Steps)
	} else {
		decodeYAML(t, text, &job)
		assert.Equal(t, "write", job.Permissions["id-token"], "GitHub would give the job no OIDC token")
	}
	require.NotEmpty(t, job.Steps)
	for _, step := range job.Steps {
		if step.Uses == "" {
			parseScript(t, step.Run)
		}
	}
}

func parseGitLabJobs(t *testing.T, text string) {
	var jobs map[string]struct {
		IDTokens map[string]struct{ Aud string } `yaml:"id_tokens"`
		Script   string
	}
	decodeYAML(t, text, &jobs)
	for _, job := range jobs {
		parseScript(t, job.Script)
		require.NotEmpty(t, job.IDTokens)
		for variable := range job.IDTokens {
			assert.Regexp(t, `\b`+regexp.QuoteMeta(variable)+`\b`, job.Script, "the script should read its token")
		}
	}
}

func runStepsOfAScript(t *testing.T, script string) {
	interop.Program(t, "aws")
	sh := withProfile(t, fakeaws.New(), "dev", snippet(t, "command.md", "toml", "[credentials.deploy]"))
	sh.write("build", "#!/bin/sh\n")
	sh.write("publish", "#!/bin/sh\naws sts get-caller-identity\n")
	// There is no -e, so that the script stops its server even if a step fails.
	assert.Contains(t, sh.run("sh", "-c", "chmod +x build publish\n"+script), "assumed-role/deploy/")
}
