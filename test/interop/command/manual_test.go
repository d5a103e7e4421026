//go:build unix

package command_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

const repository = "../../.."

// checkedByLanguage are the languages in which a new block needs no test of its own. Package
// repocheck checks go and diff, and the command's own tests check toml. text is plain output.
var checkedByLanguage = []string{"go", "diff", "toml", "sh", "text"}

// recipes has a test for each block in any other language, and for the sh blocks that are worth running.
// A test gets each block of its page that has the words.
var recipes = []recipe{
	{"ci.md", "yaml", "run:", parseGitHubSteps},
	{"ci.md", "yaml", "id_tokens:", parseGitLabJobs},
	{"ci.md", "sh", "--detach", runStepsOfAScript},
	{"command.md", "ini", "[default]", runAWSOnAFileOfKeys},
	{"command.md", "ini", "[profile deploy]", runAWSOnToken},
	{"command.md", "yaml", "--gcloud", runKubectlOnGCloud},
	{"git-and-docker.md", "json", "credHelpers", runDockerOnTheHelper},
	{"git-and-docker.md", "sh", "git config", runGitOnTheHelper},
	{"login.md", "yaml", "exec:", runKubectlOnANamedCredential},
	{"metrics.md", "yaml", "alert:", runTheAlert},
	{"proxy.md", "yaml", "scrape_configs:", runPrometheusThroughTheProxy},
	{"terraform.md", "hcl", "iam_role", runTerragrunt},
}

type recipe struct {
	page, language, words string
	test                  func(t *testing.T, snippet string)
}

func (r recipe) covers(b block) bool {
	return b.page == r.page && b.language == r.language && strings.Contains(b.text, r.words)
}

// A block is a fenced one, in the README or a page of docs.
type block struct {
	page           string
	line           int
	language, text string
}

func (b block) String() string { return fmt.Sprintf("%s:%d", b.page, b.line) }

var fenced = regexp.MustCompile("(?ms)^ *(?:```|~~~)([^\n]*)\n(.*?)^ *(?:```|~~~)")

func manualBlocks(t *testing.T) (blocks []block) {
	paths, err := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	require.NoError(t, err)
	for _, path := range append(paths, filepath.Join(repository, "README.md")) {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		page := string(data)
		for _, at := range fenced.FindAllStringSubmatchIndex(page, -1) {
			blocks = append(blocks, block{filepath.Base(path), 1 + strings.Count(page[:at[0]], "\n"), page[at[2]:at[3]], page[at[4]:at[5]]})
		}
	}
	return blocks
}

func (r recipe) blocks(t *testing.T) []block {
	blocks := slices.DeleteFunc(manualBlocks(t), func(b block) bool { return !r.covers(b) })
	require.NotEmpty(t, blocks, "%s has no %s block with %q", r.page, r.language, r.words)
	return blocks
}

// snippet returns the first block of the page that has the words.
func snippet(t *testing.T, page, language, words string) string {
	return recipe{page: page, language: language, words: words}.blocks(t)[0].text
}

// adapt replaces a path or an address in a snippet, which must have it, with the test's own.
func adapt(t *testing.T, snippet, theirs, ours string) string {
	require.Contains(t, snippet, theirs)
	return strings.ReplaceAll(snippet, theirs, ours)
}

// asReader returns sh as a reader has it: the command is on the PATH, and finds its configuration file.
func asReader(t *testing.T, sh *shell, config string) *shell {
	require.NoError(t, os.MkdirAll(sh.path(".local/bin"), 0o700))
	return sh.with("HOME="+sh.dir, "CREDFRESH_CONFIG="+sh.write("config.toml", config),
		"PATH="+filepath.Dir(credfresh(t))+":"+sh.path(".local/bin")+":"+os.Getenv("PATH"))
}

func TestEachBlockOfTheManualHasATest(t *testing.T) {
	for _, b := range manualBlocks(t) {
		covered := slices.Contains(checkedByLanguage, b.language) || slices.ContainsFunc(recipes, func(r recipe) bool { return r.covers(b) })
		assert.True(t, covered, "%s: no test reads this %q block; add it to recipes, or call it text if it is output", b, b.language)
	}
}

func TestEachRecipeOfTheManualWorks(t *testing.T) {
	t.Parallel()
	for _, r := range recipes {
		for _, b := range r.blocks(t) {
			t.Run(b.String(), func(t *testing.T) {
				t.Parallel()
				r.test(t, b.text)
			})
		}
	}
}

func TestEachShellBlockOfTheManualParses(t *testing.T) {
	t.Parallel()
	for _, b := range manualBlocks(t) {
		if b.language == "sh" {
			t.Run(b.String(), func(t *testing.T) { parseScript(t, b.text) })
		}
	}
}

func parseScript(t *testing.T, script string) {
	require.NotEmpty(t, script)
	assert.Empty(t, newShell(t).run(interop.Program(t, "bash"), "-n", "-c", script))
}
