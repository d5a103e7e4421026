// Package page draws the tables and the chart, and puts them in the manual.
package page

import (
	"fmt"
	"os"
	"strings"
)

// Fill replaces what stands between the markers of the named section in the
// file at path, and leaves the rest of the file as it is.
func Fill(path, section, text string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	begin, end := "<!-- begin "+section+" -->", "<!-- end "+section+" -->"
	before, rest, _ := strings.Cut(string(old), begin)
	_, after, found := strings.Cut(rest, end)
	if !found || strings.Count(string(old), begin) > 1 {
		return fmt.Errorf("%s needs one %s and, after it, %s", path, begin, end)
	}
	return os.WriteFile(path, []byte(before+begin+"\n\n"+strings.TrimSpace(text)+"\n\n"+end+after), 0o644)
}

// A sheet is Markdown in the making.
type sheet struct{ strings.Builder }

func (s *sheet) heading(title string) { fmt.Fprintf(s, "\n### %s\n\n", title) }

// columns begins a table whose first column is text and whose others are figures.
func (s *sheet) columns(names ...string) {
	s.row(names...)
	fmt.Fprintf(s, "|---|%s\n", strings.Repeat("--:|", len(names)-1))
}

func (s *sheet) row(cells ...string) { fmt.Fprintf(s, "| %s |\n", strings.Join(cells, " | ")) }

// judged marks a figure of credfresh's that misses its target.
func judged(figure string, onTarget bool) string {
	if onTarget {
		return figure
	}
	return "**" + figure + ", missed**"
}
