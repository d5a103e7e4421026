package repocheck

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")
	link    = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]+))?\)`)
	fenced  = regexp.MustCompile("(?s)```.*?```")
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
	dropped = regexp.MustCompile(`[^\w -]`)
)

// squeeze drops the indentation and alignment, which depend on what is around a line.
func squeeze(line string) string { return strings.Join(strings.Fields(line), " ") }

func TestEachLineOfASnippetIsCompiledSomewhere(t *testing.T) {
	compiled := map[string]bool{}
	for _, source := range files(t, ".go") {
		for line := range strings.Lines(source) {
			compiled[squeeze(line)] = true
		}
	}
	for path, manual := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(manual, -1) {
			for line := range strings.Lines(block[1]) {
				assert.True(t, compiled[squeeze(line)], "%s: no Go file has the line %q", path, squeeze(line))
			}
		}
	}
}

func TestLinksBetweenManualsLeadSomewhere(t *testing.T) {
	manuals := files(t, ".md")
	for path, manual := range manuals {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(manual, ""), -1) {
			target := path
			if match[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(path), match[1]))
			}
			_, err := os.Stat(filepath.Join(root, target))
			if assert.NoError(t, err, path) && match[2] != "" {
				assert.Contains(t, anchors(manuals[target]), match[2], "%s links to %s", path, target)
			}
		}
	}
}

func anchors(manual string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(manual, -1) {
		names = append(names, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}
