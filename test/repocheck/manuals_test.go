package repocheck

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(go|diff)\n(.*?)```")
	link      = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]+))?\)`)
	fenced    = regexp.MustCompile("(?s)```.*?```")
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	dropped   = regexp.MustCompile(`[^\w -]`)
)

// squeeze drops blank lines, and the indentation and alignment that depend on
// what is around a block. Each line that is left begins and ends with a newline.
func squeeze(code string) string {
	var text strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			text.WriteString("\n" + strings.Join(words, " "))
		}
	}
	return text.String() + "\n"
}

// afterDiff returns the lines that a diff leaves.
func afterDiff(diff string) string {
	var text strings.Builder
	for line := range strings.Lines(diff) {
		if !strings.HasPrefix(line, "-") {
			text.WriteString(strings.TrimPrefix(line, "+"))
		}
	}
	return text.String()
}

func TestEachSnippetIsOneBlockOfACompiledFile(t *testing.T) {
	var compiled []string
	for path, source := range files(t, ".go") {
		if !strings.Contains(path, "testdata/") {
			compiled = append(compiled, squeeze(source))
		}
	}
	for path, manual := range files(t, ".md") {
		for _, block := range codeBlock.FindAllStringSubmatch(manual, -1) {
			snippet := block[2]
			if block[1] == "diff" {
				snippet = afterDiff(snippet)
			}
			for hunk := range strings.SplitSeq(squeeze(snippet), "@@\n") {
				found := slices.ContainsFunc(compiled, func(source string) bool { return strings.Contains(source, "\n"+strings.TrimPrefix(hunk, "\n")) })
				assert.True(t, found, "%s: no Go file has this block:%s", path, hunk)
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
